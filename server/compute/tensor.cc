#include "server/compute/tensor.h"

#include <algorithm>

#include "proto/status_macros.h"

namespace rooftune {

absl::StatusOr<Tensor> Tensor::Allocate(Station& station, DType dtype,
                                        std::span<const int64_t> shape) {
  Tensor tensor{&station};
  RT_ASSIGN_OR_RETURN(tensor.layout, Layout::RowMajor(dtype, shape));
  RT_ASSIGN_OR_RETURN(tensor.buffer, station.device().memory().Allocate(tensor.bytes()));
  return tensor;
}

v1::TensorInfo Tensor::Describe(uint64_t id) const {
  v1::TensorInfo info;
  info.set_id(id);
  *info.mutable_layout() = layout.ToProto();
  info.set_device(device().id());
  return info;
}

absl::Status Tensor::Write(int64_t at, std::string_view data) const {
  std::string truths;
  if (layout.dtype == kBool) {
    truths.resize(data.size());
    std::ranges::transform(data, truths.begin(), [](char byte) { return byte != 0; });
    data = truths;
  }
  return device().staging().Write(*buffer, layout.offset * SizeOf(layout.dtype) + at, data);
}

absl::Status Tensor::Read(int64_t at, int64_t bytes, std::string& data) const {
  return device().staging().Read(*buffer, layout.offset * SizeOf(layout.dtype) + at, bytes, data);
}

}  // namespace rooftune
