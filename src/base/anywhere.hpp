#pragma once

/// Marks a function that kernels call too.
#ifdef __CUDACC__
#define RINGWAY_ANYWHERE __host__ __device__
#else
#define RINGWAY_ANYWHERE
#endif
