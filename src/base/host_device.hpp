// Lets a header be shared by host code and CUDA kernels.
#pragma once

/// Marks a function that is compiled for the GPU as well as for the host.
#ifdef __CUDACC__
#define RINGWAY_HOST_DEVICE __host__ __device__
#else
#define RINGWAY_HOST_DEVICE
#endif
