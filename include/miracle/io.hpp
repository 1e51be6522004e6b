#pragma once

// MIRACLE's files. Link miracle::io.

#include <miracle/formats/checkpoint_directory.hpp>
#include <miracle/formats/shard_file.hpp>
#include <miracle/io/cohort_files.hpp>
#include <miracle/io/knowledge_files.hpp>
#include <miracle/io/model_file.hpp>
#include <miracle/io/new_samples.hpp>
#include <miracle/io/simulation_files.hpp>
