// A minimal user of the C++ API, which test_install.py builds against an installed Ringway.
#include <array>
#include <cstdio>

#include <ringway/ringway.hpp>

int main() {
  auto world = ringway::Communicator::from_environment();
  std::array ones{1.0F, 1.0F};
  world.all_reduce(std::span{ones});
  try {
    world.broadcast(ones, -1);
  } catch (const ringway::Error&) {  // The library must export the exception's type.
    std::printf("rank %d of %g\n", world.rank(), ones[1]);
  }
}
