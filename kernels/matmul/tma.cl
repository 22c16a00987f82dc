// Hopper's tensor memory accelerator (TMA), and the mbarriers in local memory that it signals.
#include "kernels/matmul/tensor_cores.cl"

// The driver compiles for sm_90, which lacks some instructions. They pass through it as comments,
// which the runtime uncomments (see Program.ptx_target).
#define SM90A "//sm_90a "

#define PATIENCE_NANOSECONDS 2000000000
#define MAP_BYTES 128

// True in one lane of a converged warp, and always in the same one.
INLINE bool elected(void) {
  uint chosen;
  PTX("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(chosen));
  return chosen;
}

// Makes this work-item's writes to local memory visible to TMA.
INLINE void fence_for_copies(void) { PTX("fence.proxy.async.shared::cta;" ::: "memory"); }

INLINE void init_barrier(uint barrier, uint arrivals) {
  PTX("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

INLINE void arrive(uint barrier) {
  PTX("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrives, and keeps the phase open until copies have delivered `bytes`.
INLINE void arrive_expecting(uint barrier, uint bytes) {
  PTX("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
      : "memory");
}

// Waits for the end of the phase with this parity, with a timeout of `patience` nanoseconds. A
// timeout sets that to 0, so that later waits fall through. Leaving the kernel from here instead
// would make the assembler serialize the multiplications around it.
INLINE void await_phase(uint barrier, uint parity, uint* patience) {
  PTX("{\n"
      ".reg .pred done, patient;\n"
      ".reg .u32 start, waited;\n"
      "mbarrier.try_wait.parity.shared::cta.b64 done, [%1], %2;\n"
      "@done bra DONE;\n"
      "mov.u32 start, %%globaltimer_lo;\n"
      "RETRY:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 done, [%1], %2;\n"
      "@done bra DONE;\n"
      "mov.u32 waited, %%globaltimer_lo;\n"
      "sub.u32 waited, waited, start;\n"
      "setp.lt.u32 patient, waited, %0;\n"
      "@patient bra RETRY;\n"
      "mov.u32 %0, 0;\n"
      "DONE:\n"
      "}"
      : "+r"(*patience)
      : "r"(barrier), "r"(parity)
      : "memory");
}

// A stack of matrices as TMA sees it, in elements. Axis 0 is contiguous. One copy moves a
// box, whose parts outside the sizes read as zero and are not written.
typedef struct {
  index_t offset;
  index_t sizes[3];
  index_t strides[2];  // Of axes 1 and 2.
  index_t box[2];
} TensorView;

// Choosing member by member keeps both views out of private memory.
INLINE TensorView either_view(bool first, TensorView a, TensorView b) {
  const TensorView view = {
      .offset = first ? a.offset : b.offset,
      .sizes = {first ? a.sizes[0] : b.sizes[0], first ? a.sizes[1] : b.sizes[1],
                first ? a.sizes[2] : b.sizes[2]},
      .strides = {first ? a.strides[0] : b.strides[0], first ? a.strides[1] : b.strides[1]},
      .box = {first ? a.box[0] : b.box[0], first ? a.box[1] : b.box[1]},
  };
  return view;
}

// In local memory a box is dense but swizzled: its rows have 32, 64 or 128 bytes, and the number of
// each 16-byte unit in a row is XORed with the number of its 128-byte line.
INLINE uint swizzled(uint offset, uint row_bytes) {
  return offset ^ (offset / 128 % (row_bytes / 16) * 16);
}

#define SET_MAP_FIELD(field, type, operands, value)                                           \
  PTX(SM90A "tensormap.replace.tile." field ".shared::cta.b1024." type " [%0], " operands ";" \
      :                                                                                       \
      : "r"(draft), value                                                                     \
      : "memory")

// The CUDA launcher passes the launch's tensor maps as one more parameter (see runtime/ptx.h). Then
// this points `maps` at them, and is true. Under OpenCL the kernel has to write them to scratch
// memory, which takes a microsecond. A kernel calls it once, before any branch.
INLINE bool take_launchers_maps(ulong* maps) {
  uint taken = 0;
  PTX("//launchers_maps mov.u64 %0, launchers_maps; cvta.param.u64 %0, %0; mov.u32 %1, 1;"
      : "+l"(*maps), "+r"(taken));
  return taken;
}

INLINE void prefetch_map(ulong map) {
  if (elected()) PTX("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

// Writes the tensor map of a view to `map`, by way of MAP_BYTES of local memory at `draft`. A whole
// warp must call this. Strides are in bytes, which needs driver 555 (see CheckTmaSupport).
// Each group writes its own, which is quicker than a launch to write them
// once.
INLINE void write_map(ulong map, uint draft, ulong data, TensorView view, int element_bytes,
                      bool round_to_tf32) {
  PTX("st.shared.u32 [%0], 0;" ::"r"(draft + 4 * lane_id()) : "memory");
  sync_warp();
  if (elected()) {
    SET_MAP_FIELD("global_address", "b64", "%1", "l"(data + (ulong)view.offset * element_bytes));
    SET_MAP_FIELD("rank", "b32", "%1", "n"(3 - 1));
    SET_MAP_FIELD("global_dim", "b32", "0, %1", "r"((uint)view.sizes[0]));
    SET_MAP_FIELD("global_dim", "b32", "1, %1", "r"((uint)view.sizes[1]));
    SET_MAP_FIELD("global_dim", "b32", "2, %1", "r"((uint)view.sizes[2]));
    SET_MAP_FIELD("global_stride", "b64", "0, %1", "l"((ulong)view.strides[0] * element_bytes));
    SET_MAP_FIELD("global_stride", "b64", "1, %1", "l"((ulong)view.strides[1] * element_bytes));
    SET_MAP_FIELD("box_dim", "b32", "0, %1", "r"((uint)view.box[0]));
    SET_MAP_FIELD("box_dim", "b32", "1, %1", "r"((uint)view.box[1]));
    SET_MAP_FIELD("box_dim", "b32", "2, %1", "n"(1));
    SET_MAP_FIELD("element_stride", "b32", "0, %1", "n"(1));
    SET_MAP_FIELD("element_stride", "b32", "1, %1", "n"(1));
    SET_MAP_FIELD("element_stride", "b32", "2, %1", "n"(1));

    // These two fields take only literals.
    enum { TYPE_U8 = 0, TYPE_U16 = 1, TYPE_U32 = 2, TYPE_TF32 = 11 };
    if (round_to_tf32) {
      SET_MAP_FIELD("elemtype", "b32", "%1", "n"(TYPE_TF32));
    } else if (element_bytes == 4) {
      SET_MAP_FIELD("elemtype", "b32", "%1", "n"(TYPE_U32));
    } else if (element_bytes == 1) {
      SET_MAP_FIELD("elemtype", "b32", "%1", "n"(TYPE_U8));
    } else {
      SET_MAP_FIELD("elemtype", "b32", "%1", "n"(TYPE_U16));
    }
    enum { SWIZZLE_32 = 1, SWIZZLE_64 = 2, SWIZZLE_128 = 3 };
    const int row_bytes = view.box[0] * element_bytes;
    if (row_bytes == 128) {
      SET_MAP_FIELD("swizzle_mode", "b32", "%1", "n"(SWIZZLE_128));
    } else if (row_bytes == 64) {
      SET_MAP_FIELD("swizzle_mode", "b32", "%1", "n"(SWIZZLE_64));
    } else {
      SET_MAP_FIELD("swizzle_mode", "b32", "%1", "n"(SWIZZLE_32));
    }
  }
  sync_warp();
  PTX(SM90A
      "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
      " [%0], [%1], 128;" ::"l"(map),
      "r"(draft)
      : "memory");
  PTX(SM90A "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
  // Some assemblers let the warp run on before TMA has dropped its cached copy of the map.
  // An empty group of copies waits for that.
  PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
}

// Starts to load the box at (x, y, z). Its bytes count towards `barrier`.
INLINE void load_box(uint to, ulong map, int x, int y, int z, uint barrier) {
  PTX("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
      "l"(map), "r"(x), "r"(y), "r"(z), "r"(barrier)
      : "memory");
}

// Starts to store a box at (x, y, z).
INLINE void store_box(uint from, ulong map, int x, int y, int z) {
  PTX("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];\n"
      "cp.async.bulk.commit_group;" ::"r"(from),
      "l"(map), "r"(x), "r"(y), "r"(z)
      : "memory");
}

// Waits until all but the `latest` of this work-item's stores have read their boxes.
#define AWAIT_STORES(latest) PTX("cp.async.bulk.wait_group.read %0;" ::"n"(latest) : "memory")
