#pragma once

// Both translation units see every header, so a definition that is not inline fails to link.

#include <funcge/funcge.hpp>
#include <miracle/miracle.hpp>

#ifndef MODELS_ONLY
#include <funcge/io.hpp>
#include <miracle/io.hpp>
#endif

#include <iostream>

/// Each trains on data with gaps, and prints its score on other samples.
void predict_disease();
void predict_trait();
