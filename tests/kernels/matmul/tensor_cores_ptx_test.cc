// Assembles the matmul kernels for tensor cores, which needs no GPU.
#include <gtest/gtest.h>

#include <string>

#include "absl/strings/str_replace.h"
#include "kernels/probe/probes.h"
#include "tests/support/kernel_harness.h"
#include "tests/support/ptx_fixture.h"

namespace rooftune {
namespace {

using TensorCorePtx = PtxFixture;

TEST_F(TensorCorePtx, Wgmma) {
  const auto expect = [&](const std::string& text, const Settings& changes = {}) {
    ExpectAssembles("matmul_wgmma", H100Info(), text, changes);
  };
  expect("matmul bf16 4096x4096 4096x4096", {{"tile_m", 128}, {"tile_n", 256}});
  expect("matmul bf16 4096x4096.T 4096x4096.T", {{"tile_m", 256}, {"tile_n", 192}});
  expect("matmul bf16 3000x2048 2048x512", {{"transposed", 1}});
  expect("matmul i8 3000x2048 512x2048.T out=i32", {{"transposed", 1}});
  expect("matmul f8e4m3 4096x4096 4096x4096.T out=bf16", {{"tile_m", 256}, {"tile_n", 128}});
  expect("matmul f16 3000x3003 3003x3001");
  expect("matmul f16 2x1x16x65536 1x3x65536x48 out=f32", {{"split_k", 1}});
  expect("matmul bf16 65536x32768 32768x4096");
  expect("matmul f32 4096x4096 4096x4096.T precision=tf32");
  expect("matmul f32 4096x4096 4096x4096.T precision=split");
}

TEST_F(TensorCorePtx, EightBitOperands) {
  const std::string scaled =
      "fusion %s 4096x4096 4096x4096.T f32:4096 v3=matmul(v0,v1) v4=copy(v3,out=f32) "
      "v5=multiply(v4,v2) v6=copy(v5,out=bf16) return=v6";
  for (const char* routine : {"matmul_wgmma", "matmul_mma"}) {
    ExpectAssembles(routine, H100Info(), "matmul f8e4m3 4096x4096 4096x4096.T out=bf16");
    ExpectAssembles(routine, H100Info(), "matmul i8 4096x4096 4096x4096");
    ExpectAssembles(routine, H100Info(), absl::StrReplaceAll(scaled, {{"%s", "f8e5m2"}}));
  }
  ExpectAssembles("matmul_wgmma", H100Info(), absl::StrReplaceAll(scaled, {{"%s", "i8"}}));
  ExpectAssembles("matmul_mma", A100Info(), "matmul i8 4096x4096 4096x4096.T");
}

TEST_F(TensorCorePtx, Epilogues) {
  const std::string residual =
      "fusion bf16 4096x768 3072x768.T 3072 4096x3072 v4=matmul(v0,v1) v5=add(v4,v2) v6=add(v5,v3) "
      "return=v6";
  ExpectAssembles("matmul_wgmma", H100Info(), residual, {{"tile_m", 128}, {"tile_n", 256}});
  ExpectAssembles("matmul_mma", A100Info(), residual);
  ExpectAssembles(
      "matmul_wgmma", H100Info(),
      "fusion f16 4096x768 768x3001 f32:3001 v3=matmul(v0,v1,out=f32) v4=divide(v3,v2) return=v4");
}

TEST_F(TensorCorePtx, Mma) {
  ExpectAssembles("matmul_mma", A100Info(), "matmul bf16 4096x4096 4096x4096");
  ExpectAssembles("matmul_mma", A100Info(), "matmul f16 8x512x16.T 8x512x512.T out=f32");
  ExpectAssembles("matmul_mma", A100Info(), "matmul f32 4096x4096 4096x4096 precision=tf32");
  ExpectAssembles("matmul_mma", A100Info(), "matmul f32 4096x4096 4096x4096 precision=split");
  ExpectAssembles("matmul_mma", A100Info(), "matmul f64 4096x4096 4096x4096");
  ExpectAssembles("matmul_mma", H100Info(), "matmul f64 4096x4096 4096x4096");
  ExpectAssembles("matmul_mma", H100Info(), "matmul bf16 32x2048 2048x2048",
                  {{"warps_m", 1}, {"warps_n", 1}, {"warps_k", 4}, {"slices", 4}, {"stages", 4}});
}

TEST_F(TensorCorePtx, Probes) {
  int assembled = 0;
  for (const v1::DeviceInfo& device : {H100Info(), A100Info()}) {
    for (const Probe& probe : RooflineProbes(device)) {
      if (probe.plan.launches(0).kernel() != "probe_units") continue;
      ExpectAssembles(probe.plan, device);
      assembled++;
    }
  }
  EXPECT_GT(assembled, 0);
}

}  // namespace
}  // namespace rooftune
