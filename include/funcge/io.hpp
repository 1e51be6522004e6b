#pragma once

// FuncGE's files. Link miracle::io.

#include <funcge/io/genotypes.hpp>
#include <funcge/io/kinship_files.hpp>
#include <funcge/io/model_file.hpp>
#include <funcge/io/new_rows.hpp>
#include <funcge/io/simulation_files.hpp>
#include <funcge/io/tables.hpp>
#include <funcge/io/windows_file.hpp>
#include <miracle/formats/shard_file.hpp>
