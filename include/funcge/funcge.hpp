#pragma once

// FuncGE and ScalarGE without the file readers, which are in <funcge/io.hpp>.

#include <funcge/basis/b_spline.hpp>
#include <funcge/basis/exponential.hpp>
#include <funcge/basis/fourier.hpp>
#include <funcge/basis/power.hpp>
#include <funcge/basis/wavelet.hpp>
#include <funcge/evaluation.hpp>
#include <funcge/inference/explain.hpp>
#include <funcge/penalty/local_linear.hpp>
#include <funcge/penalty/local_quadratic.hpp>
#include <funcge/simulation.hpp>
#include <miracle/core/version.hpp>
