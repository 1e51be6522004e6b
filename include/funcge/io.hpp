#pragma once

// FuncGE's files. Link miracle::io.

#include <funcge/io/genotypes.hpp>
#include <funcge/io/model_file.hpp>
#include <funcge/io/phenotypes.hpp>
#include <funcge/io/tables.hpp>
