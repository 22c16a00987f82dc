#include "kernels/runtime/cuda_arguments.h"

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "kernels/core/plan_builder.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

struct alignas(64) EncodedMap {  // CUtensorMap.
  std::array<std::byte, kTensorMapBytes> bytes;
};

absl::Status Encode(const CudaApi& api, const v1::TensorMap& map, void* buffer,
                    EncodedMap& encoded) {
  constexpr int kTf32 = 11;
  constexpr int kPromotion = 3;  // L2 fetches 256 bytes at a time, which are two steps of a row.
  const auto element_bytes = static_cast<uint32_t>(map.element_bytes());
  // The unsigned types count from 0 for one byte, and the swizzles from 1 for rows of 32 bytes.
  const int type = map.rounds_to_tf32() ? kTf32 : std::countr_zero(element_bytes);
  const int swizzle = std::countr_zero(map.box_columns() * element_bytes / 16);
  const std::array sizes = {map.columns(), map.rows(), map.matrices()};
  const std::array strides = {map.row_stride() * element_bytes,
                              map.matrix_stride() * element_bytes};
  const std::array box = {map.box_columns(), map.box_rows(), 1U};
  const std::array element_strides = {1U, 1U, 1U};
  return api.Check(
      api.encode_tensor_map(&encoded, type, sizes.size(),
                            static_cast<std::byte*>(buffer) + map.offset() * element_bytes,
                            sizes.data(), strides.data(), box.data(), element_strides.data(),
                            /*interleave=*/0, swizzle, kPromotion, /*fill=*/0),
      "cuTensorMapEncodeTiled");
}

}  // namespace

absl::Status WithCudaArguments(const CudaApi& api, const KernelCall& call,
                               absl::FunctionRef<absl::Status(void** arguments)> use) {
  absl::InlinedVector<void*, 32> pointers;
  void* const* buffer = call.buffers.data();
  for (const v1::Argument& argument : call.launch->arguments()) {
    const void* const value = argument.has_constant()
                                  ? static_cast<const void*>(argument.constant().data())
                                  : static_cast<const void*>(buffer++);
    pointers.push_back(const_cast<void*>(value));  // CUDA only reads them.
  }
  std::array<EncodedMap, kMostTensorMaps> maps{};
  for (const v1::TensorMap& map : call.launch->tensor_maps()) {
    void* const data = *static_cast<void**>(pointers.at(map.argument()));
    RT_RETURN_IF_ERROR(Encode(api, map, data, maps.at(map.slot())));
  }
  pointers.push_back(maps.data());
  return use(pointers.data());
}

}  // namespace rooftune
