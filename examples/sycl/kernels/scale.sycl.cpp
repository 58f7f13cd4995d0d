#include <sycl/sycl.hpp>

class Scale;

// Never called: it is here for the kernel that it names. What the lambda captures becomes the
// kernel's arguments, in this order.
void submit(sycl::queue& queue, sycl::nd_range<1> range, float* values, float factor) {
  queue.parallel_for<Scale>(range, [values, factor](sycl::nd_item<1> item) {
    values[item.get_global_id(0)] *= factor;
  });
}
