/* usage: party MERGE PAYLOAD. Prints the result, or the error. */
#include <stdio.h>
#include <string.h>

#include <ringway/ringway.h>

int main(int argc, char** argv) {
  ringway_comm* world = NULL;
  ringway_bytes* const result = ringway_bytes_create();
  const int failed =
      argc != 3 || ringway_comm_from_environment(&world) ||
      ringway_all_reduce_v_named(world, argv[2], strlen(argv[2]), argv[1], NULL, NULL, result) ||
      ringway_comm_close(world);
  if (failed) fputs(ringway_last_error(), stdout);
  fwrite(ringway_bytes_data(result), 1, ringway_bytes_size(result), stdout);
  ringway_bytes_destroy(result);
  ringway_comm_destroy(world);
  return failed;
}
