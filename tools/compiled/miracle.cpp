#include "miracle.hpp"

namespace miracle::detail {
template Fit<float> train<float>(Model<float>, const Study&, const Indices&, const Knowledge*,
                                 const FitOptions&, const AnyWeighting&);
} // namespace miracle::detail
