#include "miracle.hpp"

namespace miracle::detail {
template Fit<float> train<float>(const Study&, const Indices&, const Knowledge&, const FitOptions&,
                                 const AnyWeighting&);
template Fit<float> train_more_tasks<float>(const Model<float>&, const Study&, const Indices&,
                                            const FitOptions&);
} // namespace miracle::detail
