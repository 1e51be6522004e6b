#pragma once

// FuncGE and ScalarGE without the file readers, which are in <funcge/io.hpp>.

#include <funcge/basis/named.hpp>
#include <funcge/inference/tables.hpp>
#include <funcge/penalty/named.hpp>
#include <funcge/scan/scan.hpp>
#include <funcge/simulation/designs.hpp>
#include <miracle/core/support/version.hpp>
