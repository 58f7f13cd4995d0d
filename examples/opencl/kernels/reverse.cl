#include "tile.h"

// Reverses each run of TILE values, through local memory.
__attribute__((reqd_work_group_size(TILE, 1, 1)))
kernel void reverse(global float* values) {
  local float tile[TILE];
  tile[get_local_id(0)] = values[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  values[get_global_id(0)] = tile[TILE - 1 - get_local_id(0)];
}
