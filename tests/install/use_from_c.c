/* Uses the C API's calls on host memory, both blocking and non-blocking. It runs on up to 8 ranks.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ringway/ringway.h>

static void check(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d failed; the last error is: %s\n", line, ringway_last_error());
  _Exit(1);
}

#define CHECK(condition) check(condition, __LINE__)
#define CALL(name, ...)                                                                 \
  CHECK((started ? ringway_start_##name(__VA_ARGS__, &pending) || ringway_wait(pending) \
                 : ringway_##name(__VA_ARGS__)) == RINGWAY_OK)

static void use_calls(ringway_comm* comm, int started) {
  const int rank = ringway_comm_rank(comm);
  const int size = ringway_comm_size(comm);
  const int last = size - 1;
  const int ranks_sum = size * last / 2;
  const ringway_dtype type = RINGWAY_INT32;
  ringway_pending* pending = NULL;
  int32_t in[16];
  int32_t out[16];
  for (int i = 0; i < 16; ++i) in[i] = (100 * rank) + i;

  CALL(all_reduce, comm, in, out, 2, type, RINGWAY_SUM);
  CHECK(out[1] == (100 * ranks_sum) + size);
  CALL(reduce_scatter, comm, in, out, 2, type, RINGWAY_MAX);
  CHECK(out[1] == (100 * last) + (2 * rank) + 1);
  CALL(all_gather, comm, in, out, 2, type);
  CHECK(out[(2 * last) + 1] == (100 * last) + 1);
  CALL(all_to_all, comm, in, out, 1, type);
  CHECK(out[last] == (100 * last) + rank);
  CALL(reduce, comm, in, rank == last ? out : NULL, 3, type, RINGWAY_MIN, last);
  CHECK(rank != last || out[2] == 2);
  CALL(gather, comm, in, rank == 0 ? out : NULL, 1, type, 0);
  CHECK(rank != 0 || out[last] == 100 * last);
  CALL(scatter, comm, rank == 0 ? in : NULL, out, 2, type, 0);
  CHECK(out[0] == 2 * rank);
  out[0] = rank;
  CALL(broadcast, comm, out, 1, type, last);
  CHECK(out[0] == last);
  CALL(barrier, comm);

  /* These calls work in place, with `in == out`. */
  out[0] = rank;
  CALL(all_gather, comm, out, out, 1, type);
  CHECK(out[0] == 0 && out[last] == last);
  CALL(reduce_scatter, comm, out, out, 1, type, RINGWAY_SUM);
  CHECK(out[0] == size * rank);

  size_t only_last[8] = {0};
  size_t from_each[8] = {0};
  only_last[last] = 2;
  for (int i = 0; i < size && rank == last; ++i) from_each[i] = 2;
  CALL(all_gather_uneven, comm, in, out, only_last, type);
  CHECK(out[1] == (100 * last) + 1);
  CALL(reduce_scatter_uneven, comm, in, out, only_last, type, RINGWAY_SUM);
  CHECK(rank != last || out[0] == 100 * ranks_sum);
  CALL(all_to_all_uneven, comm, in, out, only_last, from_each, type);
  CHECK(rank != last || out[(2 * last) + 1] == (100 * last) + 1);

  if (rank == 1) CALL(send, comm, in, 4, type, 0, 9);
  if (rank == 0 && size > 1) {
    CALL(receive, comm, out, 4, type, 1, 9);
    CHECK(out[3] == 103);
  }
}

/* Keeps the longer payload, or the left one if they are equally long. `context` points to the
 * status to return. */
static int keep_longer(void* context, const void* left, size_t left_size, const void* right,
                       size_t right_size, ringway_bytes* out) {
  const size_t size = left_size < right_size ? right_size : left_size;
  memcpy(ringway_bytes_resize(out, size), left_size < right_size ? right : left, size);
  return *(const int*)context;
}

static void use_merge(ringway_comm* comm, int merge_status) {
  ringway_bytes* const bytes = ringway_bytes_create();
  const int rank = ringway_comm_rank(comm);
  memset(ringway_bytes_resize(bytes, (size_t)rank), rank, (size_t)rank);
  const int status = ringway_all_reduce_v(comm, ringway_bytes_data(bytes), (size_t)rank,
                                          keep_longer, &merge_status, bytes);
  const int winner = merge_status == 0 ? ringway_comm_size(comm) - 1 : rank;
  CHECK(status == (merge_status == 0 ? RINGWAY_OK : RINGWAY_MERGE_FAILED));
  CHECK(ringway_bytes_size(bytes) == (size_t)winner);
  CHECK(winner == 0 || *(const char*)ringway_bytes_data(bytes) == winner);
  ringway_bytes_destroy(bytes);
}

int main(void) {
  const ringway_options options = {.struct_size = sizeof options, .timeout_ms = 30000};
  ringway_comm* world = NULL;
  CHECK(ringway_comm_from_environment_with(&options, &world) == RINGWAY_OK);
  const int rank = ringway_comm_rank(world);
  const int size = ringway_comm_size(world);
  use_calls(world, 0);

  ringway_comm* group = NULL;
  CHECK(ringway_comm_split(world, 0, -rank, &group) == RINGWAY_OK);
  CHECK(ringway_comm_rank(group) == size - 1 - rank);
  use_calls(group, 1);

  ringway_comm* doomed = NULL;
  CHECK(ringway_comm_split(world, 0, 0, &doomed) == RINGWAY_OK);
  use_merge(world, 0);
  if (ringway_comm_size(world) > 1) { /* One rank has nothing to merge. */
    use_merge(doomed, 7);
    CHECK(strstr(ringway_last_error(), "the merge returned 7") != NULL);
  }
  ringway_comm_destroy(doomed);

  ringway_buffer* buffer = NULL;
  CHECK(ringway_allocate(world, 4096 * sizeof(float), &buffer) == RINGWAY_OK);
  float* const data = ringway_buffer_data(buffer);
  data[4095] = 1;
  CHECK(ringway_all_reduce(world, data, data, 4096, RINGWAY_FLOAT32, RINGWAY_SUM) == RINGWAY_OK);
  CHECK(data[4095] == (float)size);
  ringway_buffer_destroy(buffer);

  CHECK(ringway_barrier(NULL) == RINGWAY_INVALID_ARGUMENT);
  CHECK(ringway_all_gather(world, NULL, NULL, SIZE_MAX, RINGWAY_UINT8) == RINGWAY_INVALID_ARGUMENT);
  CHECK(ringway_comm_close(world) == RINGWAY_OK);
  ringway_comm_destroy(world);

  int blamed = -1;
  if (ringway_comm_rank(group) == 0) CHECK(ringway_comm_abort(group, "enough") == RINGWAY_OK);
  CHECK(ringway_barrier(group) == RINGWAY_ABORTED);
  CHECK(strstr(ringway_last_error(), "rank 0") != NULL);
  CHECK(ringway_last_error_ranks(&blamed, 1) == 1 && blamed == 0);
  ringway_comm_destroy(group);

  printf("rank %d of %d\n", rank, size);
  return 0;
}
