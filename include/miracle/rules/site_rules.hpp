#pragma once

#include <miracle/autoencoder/encoding.hpp>
#include <miracle/rules/label.hpp>

namespace miracle {

/// What a score is blended from. The last three are the site rules; several classes have no elastic net.
inline constexpr std::array<std::string_view, 5> part_names{"classifier", "outliers", "empirical_bayes",
                                                            "ridge", "elastic_net"};

namespace detail {

/// One task's rules.
struct SiteRules {
    static constexpr Index first_linear_part = 2;

    LinearRule outliers; ///< on each site's outlier share
    LinearRule linear;   ///< the site rules, one's outputs after another's

    Index outputs() const { return outliers.offsets.size(); }
    Index linear_parts() const { return linear.offsets.size() / outputs(); }
};

/// What the encoder and the rules make of one sample.
struct Evidence {
    Eigen::VectorXf nodes;   ///< the linear posterior's means,
    Eigen::VectorXf spreads; ///< and standard deviations
    double error = 0;        ///< of reconstruction
    Index sites = 0;         ///< that were observed
    Eigen::VectorXf outliers{};
    /// The site rules score `direct + through_nodes · z`, which is with the decoder's values in the gaps.
    Eigen::VectorXf direct{};
    Eigen::MatrixXf through_nodes{};
    bool is_reads = false;
    Eigen::VectorXf unknown{}; ///< by site rule: the share of its variance that the observed sites leave open

    /// outputs × parts, given the classifier's scores and the nodes that it read.
    Eigen::MatrixXd part_scores(const Eigen::VectorXf& classifier, const Eigen::VectorXf& z) const {
        Eigen::VectorXf all(2 * outliers.size() + direct.size());
        all << classifier, outliers, direct + through_nodes.lazyProduct(z);
        return all.cast<double>().reshaped(outliers.size(), all.size() / outliers.size());
    }
};

/// Applies a decoder and some rules to observations. The arguments must outlive it.
class EvidenceReader {
public:
    EvidenceReader(const Eigen::MatrixXf& loadings, const SiteProfile& profile, const SiteRules& rules)
        : loadings_(loadings), profile_(profile), rules_(rules),
          whole_(moments(rules.linear.weights, rules.linear.weights, loadings, profile.noise)) {}

    std::vector<Evidence> operator()(const Observations& observed) const {
        return (*this)(Encoding(loadings_, profile_, observed));
    }

    std::vector<Evidence> operator()(const Encoding& encoding) const {
        const Index samples = encoding.samples();
        Eigen::MatrixXd outliers = Eigen::MatrixXd::Zero(samples, rules_.outputs());
        const Eigen::VectorXd errors = encoding.errors([&](Index first, const Eigen::MatrixXf& shares) {
            outliers += single::product_transposed(
                            shares, encoding.at_sites(rules_.outliers.weights, first, shares.cols()))
                            .cast<double>();
        });
        const Eigen::VectorXf noise = profile_.noise(encoding.observed().sites);
        const Eigen::VectorXf reliability = noise.cwiseProduct(encoding.precisions());
        Eigen::MatrixXd direct = Eigen::MatrixXd::Zero(samples, whole_.rows());
        Eigen::MatrixXd unseen = whole_;
        encoding.for_runs([&](Index first, const single::View& x, const Eigen::MatrixXf& w) {
            const Eigen::MatrixXf weights = encoding.at_sites(rules_.linear.weights, first, x.cols());
            const Eigen::MatrixXf trusted = weights * reliability.segment(first, x.cols()).asDiagonal();
            direct += single::product_transposed(in_range(encoding.observed(), first, x.cols()), trusted)
                          .cast<double>();
            unseen -= moments(weights, trusted, w, noise.segment(first, x.cols()));
        });

        std::vector<Evidence> all;
        for (Index i = 0; i < samples; ++i) {
            Evidence& one = all.emplace_back(
                Evidence{encoding.means().row(i), encoding.covariance(i).diagonal().cwiseSqrt().cast<float>(),
                         errors[i], encoding.count(i),
                         rules_.outliers.offsets + outliers.row(i).transpose().cast<float>(),
                         rules_.linear.offsets + direct.row(i).transpose().cast<float>()});
            one.is_reads = encoding.observed().errors.size() > 0;
            const Indices& gaps = encoding.gaps(i);
            if (i > 0 && gaps.empty() && encoding.gaps(i - 1).empty()) {
                one.through_nodes = all[i - 1].through_nodes;
                one.unknown = all[i - 1].unknown;
                continue;
            }
            const Indices sites = take(encoding.observed().sites, gaps);
            const Eigen::MatrixXf weights = rules_.linear.weights(every, sites);
            describe_unseen(one,
                            unseen + moments(weights, weights * reliability(gaps).asDiagonal(),
                                             loadings_(every, sites), noise(gaps)),
                            encoding.covariance(i));
        }
        return all;
    }

    /// By observed site: its part in one sample's outlier scores and direct ones, under some weights on them.
    Eigen::VectorXd site_shares(const Encoding& encoding, Index i, const Eigen::VectorXf& on_outliers,
                                const Eigen::VectorXf& on_linear) const {
        const Observations& observed = encoding.observed();
        const Eigen::VectorXf nodes = encoding.means().row(i);
        const bool is_array = observed.errors.size() == 0;
        Eigen::VectorXd shares = Eigen::VectorXd::Zero(observed.values.cols());
        for (Index j = 0; j < shares.size(); ++j) {
            const Index site = observed.sites[j];
            const float x = observed.values(i, j);
            if (x == 0) continue;
            shares[j] = rules_.linear.weights.col(site).dot(on_linear) * profile_.noise[site] *
                        encoding.precisions()[j] *
                        (is_array ? std::clamp(x, profile_.low[site], profile_.high[site]) : x);
            const float size = std::abs(x - loadings_.col(site).dot(nodes)) / profile_.spread[site];
            if (is_array)
                shares[j] += rules_.outliers.weights.col(site).dot(on_outliers) * outlier_share(size);
        }
        return shares;
    }

private:
    /// A run of values as the site rules read them. An array's stay within their range in training, so that
    /// one failed probe cannot outweigh the rest.
    Eigen::MatrixXf in_range(const Observations& observed, Index first, Index count) const {
        Eigen::MatrixXf x = observed.values.middleCols(first, count);
        for (Index j = 0; j < count && observed.errors.size() == 0; ++j) {
            const Index site = observed.sites[first + j];
            x.col(j) = x.col(j).cwiseMax(profile_.low[site]).cwiseMin(profile_.high[site]);
        }
        return x;
    }

    /// Over some sites, for each of the rules' outputs: its slopes on the nodes, then its variance from
    /// noise.
    static Eigen::MatrixXd moments(const Eigen::MatrixXf& weights, const Eigen::MatrixXf& trusted,
                                   const Eigen::MatrixXf& loadings, const Eigen::VectorXf& noise) {
        Eigen::MatrixXd sums = Eigen::MatrixXd::Zero(weights.rows(), loadings.rows() + 1);
        for (Index first = 0; first < noise.size() && weights.rows() > 0; first += SiteMatrix::run) {
            const auto run = Eigen::seqN(first, std::min(SiteMatrix::run, noise.size() - first));
            sums.leftCols(loadings.rows()) +=
                single::product_transposed(loadings(every, run), trusted(every, run))
                    .transpose()
                    .cast<double>();
            sums.rightCols(1) +=
                single::product(weights(every, run).cwiseProduct(trusted(every, run)), noise(run))
                    .cast<double>();
        }
        return sums;
    }

    void describe_unseen(Evidence& one, const Eigen::MatrixXd& unseen,
                         const Eigen::MatrixXd& covariance) const {
        const Index nodes = loadings_.rows();
        const Eigen::MatrixXd slopes = unseen.leftCols(nodes);
        one.through_nodes = slopes.cast<float>();
        const Eigen::VectorXd open =
            product(slopes, covariance).cwiseProduct(slopes).rowwise().sum() + unseen.col(nodes);
        const Eigen::VectorXd all = whole_.leftCols(nodes).rowwise().squaredNorm() + whole_.col(nodes);
        one.unknown.resize(rules_.linear_parts());
        for (Index part = 0; part < one.unknown.size(); ++part) {
            const auto own = Eigen::seqN(part * rules_.outputs(), rules_.outputs());
            one.unknown[part] =
                static_cast<float>(std::clamp(open(own).sum() / (all(own).sum() + 1e-100), 0.0, 1.0));
        }
    }

    const Eigen::MatrixXf& loadings_;
    const SiteProfile& profile_;
    const SiteRules& rules_;
    Eigen::MatrixXd whole_; ///< moments() of all sites
};

} // namespace detail

} // namespace miracle
