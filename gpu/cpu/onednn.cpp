#include "gpu/cpu/onednn.h"

#include <omp.h>
#include <oneapi/dnnl/dnnl.h>

namespace parrotlet::gpu::cpu {

void onednn_multiply(const Product& product) {
    omp_set_num_threads(1);  // Our own pool has already divided the work.
    const auto size = [](size_t value) { return static_cast<dnnl_dim_t>(value); };
    const dnnl_status_t status = dnnl_sgemm(
        product.transpose_a ? 'T' : 'N', product.transpose_b ? 'T' : 'N', size(product.rows), size(product.columns),
        size(product.depth), product.scale, product.a.data, size(product.a.stride), product.b.data,
        size(product.b.stride), product.accumulates ? 1 : 0, product.out.data, size(product.out.stride));
    if (status == dnnl_out_of_memory) throw std::bad_alloc();
    expect(status == dnnl_success, "oneDNN accepts the product");
}

}  // namespace parrotlet::gpu::cpu
