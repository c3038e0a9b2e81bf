// The whole C++ API.
#pragma once

#include <ringway/communicator.hpp>
#include <ringway/error.hpp>
#include <ringway/options.hpp>
#include <ringway/types.hpp>
