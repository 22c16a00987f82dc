#include "kernels/runtime/cuda_driver.h"

#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/failure.h"
#include "kernels/runtime/cuda_arguments.h"
#include "kernels/runtime/cuda_graph.h"
#include "kernels/runtime/ptx.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

void* Offset(void* address, int64_t bytes) { return static_cast<std::byte*>(address) + bytes; }

const CudaContext::Events& EventsOf(void* event) {
  return *static_cast<const CudaContext::Events*>(event);
}

class CudaDriver final : public Driver {
 public:
  CudaDriver(std::shared_ptr<CudaContext> context, int compute_capability, PtxCompiler compile)
      : context_(std::move(context)),
        compute_capability_(compute_capability),
        compile_(std::move(compile)) {}

  absl::StatusOr<DriverHandle> Allocate(int64_t bytes, uint64_t /*opencl_flags*/) override {
    const CudaApi& api = context_->Enter();
    CudaApi::Address address = nullptr;
    RT_RETURN_IF_ERROR(api.Check(api.allocate(&address, bytes), "cuMemAlloc"));
    return context_->Own(address, api.free, /*after_queued_work=*/true);
  }

  absl::StatusOr<DriverHandle> Part(const DriverHandle& buffer, int64_t offset,
                                    int64_t /*bytes*/) override {
    return DriverHandle(buffer, Offset(buffer.get(), offset));
  }

  absl::StatusOr<DriverHandle> AllocatePinned(const DriverHandle& /*queue*/,
                                              int64_t bytes) override {
    const CudaApi& api = context_->Enter();
    void* memory = nullptr;
    RT_RETURN_IF_ERROR(api.Check(api.allocate_host(&memory, bytes, 0), "cuMemHostAlloc"));
    return context_->Own(memory, api.free_host, /*after_queued_work=*/true);
  }

  absl::StatusOr<DriverHandle> CreateQueue(bool /*profiling*/) override {
    constexpr unsigned kNonBlocking = 1;
    const CudaApi& api = context_->Enter();
    CudaApi::Object stream = nullptr;
    RT_RETURN_IF_ERROR(api.Check(api.stream_create(&stream, kNonBlocking), "cuStreamCreate"));
    return context_->Own(stream, api.stream_destroy);
  }

  absl::StatusOr<DriverHandle> Write(void* queue, void* to, int64_t offset,
                                     std::span<const std::byte> from) override {
    const CudaApi& api = context_->Enter();
    RT_RETURN_IF_ERROR(
        api.Check(api.copy_to_device(Offset(to, offset), from.data(), from.size(), queue),
                  "cuMemcpyHtoDAsync"));
    return context_->Mark(queue);
  }

  absl::StatusOr<DriverHandle> Read(void* queue, void* from, int64_t offset,
                                    std::span<std::byte> to) override {
    const CudaApi& api = context_->Enter();
    RT_RETURN_IF_ERROR(api.Check(
        api.copy_to_host(to.data(), Offset(from, offset), to.size(), queue), "cuMemcpyDtoHAsync"));
    return context_->Mark(queue);
  }

  absl::StatusOr<DriverHandle> Mark(void* queue) override { return context_->Mark(queue); }

  absl::Status Fill(void* queue, void* buffer, int64_t offset, int64_t bytes,
                    std::byte value) override {
    const CudaApi& api = context_->Enter();
    return api.Check(
        api.fill(Offset(buffer, offset), std::to_integer<unsigned char>(value), bytes, queue),
        "cuMemsetD8Async");
  }

  absl::Status Copy(void* queue, void* from, int64_t from_offset, void* to, int64_t to_offset,
                    int64_t bytes) override {
    const CudaApi& api = context_->Enter();
    return api.Check(
        api.copy_on_device(Offset(to, to_offset), Offset(from, from_offset), bytes, queue),
        "cuMemcpyDtoDAsync");
  }

  // On Linux, CUDA sends each command as it comes.
  absl::Status Flush(void* /*queue*/) override { return absl::OkStatus(); }

  absl::Status Finish(void* queue) override {
    const CudaApi& api = context_->Enter();
    return api.Check(api.stream_synchronize(queue), "cuStreamSynchronize");
  }

  absl::Status Wait(void* event) override {
    const CudaApi& api = context_->Enter();
    return api.Check(api.event_synchronize(EventsOf(event).end.get()), "cuEventSynchronize");
  }

  bool Ended(void* event) override {
    constexpr CudaApi::Result kNotReady = 600;
    return context_->Enter().event_query(EventsOf(event).end.get()) != kNotReady;
  }

  absl::StatusOr<double> Seconds(void* first, void* last) override {
    const CudaApi& api = context_->Enter();
    float milliseconds = 0;
    RT_RETURN_IF_ERROR(api.Check(
        api.event_elapsed(&milliseconds, EventsOf(first).start.get(), EventsOf(last).end.get()),
        "cuEventElapsedTime"));
    return milliseconds * 1e-3;
  }

  absl::StatusOr<std::string> Compile(const v1::Program& program) override {
    return compile_(program);
  }

  absl::StatusOr<DriverHandle> LoadProgram(const std::string& binary) override {
    // Under CUDA only this target may have over 48 KiB of static shared memory.
    const std::string targeted = compute_capability_ == 90 ? RetargetPtx(binary, "sm_90a") : binary;
    RT_ASSIGN_OR_RETURN(const std::string ptx, PtxForCuda(targeted, dependent_launch()));
    std::array<char, 2000> log{};
    std::array options = {/*CU_JIT_ERROR_LOG_BUFFER*/ 5, /*..._SIZE_BYTES*/ 6};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the API passes numbers in pointers.
    std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
    const CudaApi& api = context_->Enter();
    CudaApi::Object module = nullptr;
    const absl::Status loaded = api.Check(
        api.module_load(&module, ptx.c_str(), options.size(), options.data(), values.data()),
        "cuModuleLoadDataEx");
    if (!loaded.ok())
      return Failed(FailureKindOf(loaded), absl::StrCat(loaded.message(), ": ", log.data()));
    return context_->Own(module, api.module_unload, /*after_queued_work=*/true);
  }

  absl::StatusOr<DriverHandle> BuildProgram(const v1::Program& program) override {
    RT_ASSIGN_OR_RETURN(const std::string ptx, Compile(program));
    return LoadProgram(ptx);
  }

  absl::StatusOr<DriverHandle> MakeKernel(const DriverHandle& program,
                                          const v1::Launch& launch) override {
    const CudaApi& api = context_->Enter();
    CudaApi::Object function = nullptr;
    RT_RETURN_IF_ERROR(
        api.Check(api.module_get_function(&function, program.get(), launch.kernel().c_str()),
                  "cuModuleGetFunction"));
    return DriverHandle(program, function);
  }

  absl::Status Launch(void* queue, const KernelCall& call, DriverHandle* event) override {
    const CudaApi& api = context_->Enter();
    return WithCudaArguments(api, call, [&](void** arguments) {
      return context_->Timed(queue, event, [&] {
        return api.Check(api.launch(call.kernel, call.launch->groups(), 1, 1,
                                    call.launch->group_size(), 1, 1, 0, queue, arguments, nullptr),
                         "cuLaunchKernel");
      });
    });
  }

  bool can_record() const override { return true; }
  absl::StatusOr<std::unique_ptr<Recording>> Record(std::span<const KernelCall> calls) override {
    return RecordCudaGraph(context_, calls, dependent_launch());
  }

 private:
  bool dependent_launch() const { return compute_capability_ >= 90; }

  const std::shared_ptr<CudaContext> context_;
  const int compute_capability_;
  const PtxCompiler compile_;
};

}  // namespace

std::shared_ptr<Driver> MakeCudaDriver(std::shared_ptr<CudaContext> context, int compute_capability,
                                       PtxCompiler compile) {
  return std::make_shared<CudaDriver>(std::move(context), compute_capability, std::move(compile));
}

}  // namespace rooftune
