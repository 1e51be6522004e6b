#pragma once

/// Heap allocations by the tests and the headers since the program started.
long allocations();
