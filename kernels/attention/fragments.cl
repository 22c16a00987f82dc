// The online softmax on the accumulators of NVIDIA's tensor cores, for mma.cl and wgmma.cl.
//
// A warp holds 16 rows. With lane = 4 * g + t, a lane's accumulator 4 * j + 2 * h + e is the
// element at row g + 8 * h and column 8 * j + 2 * t + e. Rounded in pairs, the weights are
// already laid out as the left operand of the product with v, so they never leave the registers.
//
// The host defines, besides geometry.cl's macros:
//
//   TILE_N       the keys of one step
//   SCALE_FIRST  1 if the scale may not be folded into the exponent, as a negative one may not
//   MASK_PAIRS   1 if two neighbouring elements of the mask can be read in one aligned access
#include "kernels/attention/geometry.cl"
#include "kernels/matmul/tensor_cores.cl"

#define PADDED_HEAD_SIZE ROUND_UP(HEAD_SIZE, 16)
#define PADDED_VALUE_SIZE ROUND_UP(VALUE_SIZE, 16)
#define SCORES (TILE_N / 2)
#define SUMS (PADDED_VALUE_SIZE / 2)
#define SCALES_WITH_MASK (SCALE_FIRST || MASK == MASK_ADDITIVE)

#define FOR_EACH_HALF(h) UNROLL for (int h = 0; h < 2; h++)
#define FOR_EACH_BLOCK(j, columns) UNROLL for (int j = 0; j < (columns) / 8; j++)

// Of a lane's two rows.
typedef struct {
  float maxima[2];
  float totals[2];  // Of this lane's columns alone.
} Softmax;

// Which keys a lane's two rows may see.
typedef struct {
  global const mask_t* mask_rows[2];
  index_t mask_stride;
  index_t ends[2];
  index_t common_end;  // The least of the warp's ends.
  index_t count;       // The valid keys.
} Visibility;

// One step's part of a mask that is the same for all rows. A lane holds every 32nd element.
typedef struct {
  mask_t elements[(TILE_N + 31) / 32];
} MaskSample;

INLINE Softmax fresh_softmax(void) {
  const Softmax softmax = {{LEAST_SCORE, LEAST_SCORE}, {0, 0}};
  return softmax;
}

INLINE float fast_exp2(float x) {
  float power;
  __asm__("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}

INLINE float fast_exp(float x) { return fast_exp2(x * M_LOG2E_F); }

INLINE uint pack_pair(float first, float second) {
  uint pair;
  ROUND_PAIR(PTX_TYPE, pair, first, second);
  return pair;
}

// The value of the lane whose number differs in `bits`.
INLINE float exchange_float(float value, int bits) {
  float other;
  PTX("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(value), "r"(bits));
  return other;
}

INLINE uint exchange_word(uint value, int bits) {
  uint other;
  PTX("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=r"(other) : "r"(value), "r"(bits));
  return other;
}

INLINE bool any_lane(bool condition) {
  uint any;
  PTX("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, -1; selp.u32 %0, 1, 0, p; }"
      : "=r"(any)
      : "r"((uint)condition));
  return any;
}

INLINE float row_total(const Softmax* softmax, int h) {
  const float pair = softmax->totals[h] + exchange_float(softmax->totals[h], 1);
  return pair + exchange_float(pair, 2);
}

// Starts to read the mask for the keys from `first_key` on, well before their scores are ready.
INLINE MaskSample sample_mask(const Visibility* rows, index_t first_key) {
  MaskSample sample = {{0}};
  if (!MASK || MASK_PER_ROW) return sample;
  UNROLL for (int i = 0; i < TILE_N; i += 32) {
    const index_t key = min(first_key + i + (int)lane_id(), rows->count - 1);
    sample.elements[i / 32] = rows->mask_rows[0][max(key, (index_t)0) * rows->mask_stride];
  }
  return sample;
}

// A padding mask leaves most steps alone.
INLINE bool mask_matters(MaskSample sample) {
  bool matters = false;
  UNROLL for (int i = 0; i < TILE_N; i += 32) {
    matters |= mask_bias(sample.elements[i / 32]) != 0;
  }
  return any_lane(matters);
}

INLINE float add_bias(float score, float scale, float bias) {
  return SCALES_WITH_MASK ? fma(score, scale, bias) : score + bias;
}

INLINE void add_sampled_mask(float* scores, MaskSample sample, float scale) {
  FOR_EACH_BLOCK(j, TILE_N) {
    UNROLL for (int e = 0; e < 2; e++) {
      float bias;
      PTX("shfl.sync.idx.b32 %0, %1, %2, 31, -1;"
          : "=f"(bias)
          : "f"(mask_bias(sample.elements[j / 4])), "r"(j % 4 * 8 + lane_id() % 4 * 2 + e));
      FOR_EACH_HALF(h) {
        scores[4 * j + 2 * h + e] = add_bias(scores[4 * j + 2 * h + e], scale, bias);
      }
    }
  }
}

// Whether a lane may see its column `column` of a row, counted from its own first. Those are the
// columns of the step from `skipped` on, and before `end`.
INLINE bool is_visible(int column, int skipped, int end) {
  return column < end && (skipped == 0 || column >= skipped - (int)lane_id() % 4 * 2);
}

INLINE int visible_columns(const Visibility* rows, int h, index_t first_key) {
  return clamp(rows->ends[h] - first_key - (int)lane_id() % 4 * 2, (index_t)0, (index_t)TILE_N);
}

// With `at_edge`, it reads the mask only where keys are visible.
INLINE void add_mask_rows(float* scores, const Visibility* rows, index_t first_key, int skipped,
                          float scale, bool at_edge) {
  typedef VECTOR(STORED(MASK_DTYPE), 2) mask_pair_t;
  const index_t stride = MASK_PAIRS ? 1 : rows->mask_stride;
  FOR_EACH_HALF(h) {
    const int end = visible_columns(rows, h, first_key);
    global const mask_t* from = rows->mask_rows[h] + (first_key + (int)lane_id() % 4 * 2) * stride;
    FOR_EACH_BLOCK(j, TILE_N) {
      mask_pair_t pair = 0;
      if (!at_edge || is_visible(8 * j, skipped, end)) {
        if (MASK_PAIRS) {
          pair = *(global const mask_pair_t*)(from + 8 * j);
        } else {
          pair.x = from[8 * j * stride];
        }
      }
      if (!MASK_PAIRS && (!at_edge || is_visible(8 * j + 1, skipped, end))) {
        pair.y = from[(8 * j + 1) * stride];
      }
      float* own = scores + 4 * j + 2 * h;
      own[0] = add_bias(own[0], scale, mask_bias(pair.x));
      own[1] = add_bias(own[1], scale, mask_bias(pair.y));
    }
  }
}

// Masks the products with the keys from `first_key` on, and hides the first `skipped` of them.
// Returns the factor, always positive, that the scores still lack.
INLINE float mask_scores(float* scores, const Visibility* rows, MaskSample sample,
                         index_t first_key, int skipped, float scale) {
  const bool at_edge = first_key + TILE_N > rows->common_end || skipped > 0;
  if (MASK && MASK_PER_ROW) {
    if (at_edge) {
      add_mask_rows(scores, rows, first_key, skipped, scale, true);
    } else {
      add_mask_rows(scores, rows, first_key, 0, scale, false);
    }
    if (SCALES_WITH_MASK) scale = 1;
  } else if (MASK && (SCALE_FIRST || mask_matters(sample))) {
    add_sampled_mask(scores, sample, scale);
    if (SCALES_WITH_MASK) scale = 1;
  } else if (SCALE_FIRST) {
    UNROLL for (int i = 0; i < SCORES; i++) { scores[i] = add_bias(scores[i], scale, 0); }
    scale = 1;
  }
  if (!at_edge) return scale;
  FOR_EACH_HALF(h) {
    const int end = visible_columns(rows, h, first_key);
    FOR_EACH_BLOCK(j, TILE_N) {
      UNROLL for (int e = 0; e < 2; e++) {
        float* score = scores + 4 * j + 2 * h + e;
        *score = is_visible(8 * j + e, skipped, end) ? *score : -INFINITY;
      }
    }
  }
  return scale;
}

// Turns scores, times `scale`, into weights, and gives the factors for each row's earlier sums.
INLINE void exponentiate(float* scores, float scale, Softmax* softmax, float* corrections) {
  float offsets[2];
  FOR_EACH_HALF(h) {
    float even = scores[2 * h];
    float odd = scores[2 * h + 1];
    UNROLL for (int j = 1; j < TILE_N / 8; j++) {
      even = fmax(even, scores[4 * j + 2 * h]);
      odd = fmax(odd, scores[4 * j + 2 * h + 1]);
    }
    float maximum = fmax(fmax(even, odd) * scale, softmax->maxima[h]);
    maximum = fmax(maximum, exchange_float(maximum, 1));
    maximum = fmax(maximum, exchange_float(maximum, 2));
    corrections[h] = fast_exp(softmax->maxima[h] - maximum);
    softmax->maxima[h] = maximum;
    offsets[h] = -maximum * M_LOG2E_F;
  }
  // One fused multiply-add gives each exponent. That needs an offset whose rounding error is small,
  // so huge scores, such as a mask of -1e30 makes, have their maximum subtracted first.
  if (any_lane(fmax(fabs(offsets[0]), fabs(offsets[1])) > 0x1p16f)) {
    UNROLL for (int i = 0; i < SCORES; i++) {
      PTX("mul.rn.f32 %0, %0, %1; sub.rn.f32 %0, %0, %2;"
          : "+&f"(scores[i])
          : "f"(scale), "f"(softmax->maxima[i / 2 % 2]));
    }
    scale = 1;
    offsets[0] = offsets[1] = 0;
  }
  FOR_EACH_HALF(h) { softmax->totals[h] *= corrections[h]; }
  UNROLL for (int i = 0; i < SCORES; i++) {
    scores[i] = fast_exp2(fma(scores[i], scale * M_LOG2E_F, offsets[i / 2 % 2]));
    softmax->totals[i / 2 % 2] += scores[i];
  }
}

INLINE void correct_sums(float* sums, const float* corrections) {
  UNROLL for (int i = 0; i < SUMS; i++) { sums[i] *= corrections[i / 2 % 2]; }
}

INLINE void round_weights(uint* weights, const float* scores) {
  UNROLL for (int i = 0; i < SCORES / 2; i++) {
    weights[i] = pack_pair(scores[2 * i], scores[2 * i + 1]);
  }
}

// Writes a lane's part of its row `h` of the result, if that row exists. All lanes must call it.
INLINE void store_row(global element_t* to, bool exists, const float* sums, int h, float total) {
  const float factor = normalizer(total);
  const int t = lane_id() % 4;
#if VALUE_SIZE % 4 == 0
  // Neighbouring lanes trade pairs, so that four lanes write 32 bytes in one piece.
  const bool odd = t % 2;
  const int own_column = t % 2 * 8 + t / 2 * 4;
  UNROLL for (int j = 0; j < PADDED_VALUE_SIZE / 8; j += 2) {
    const float* from = sums + 4 * j + 2 * h;
    const uint left = pack_pair(from[0] * factor, from[1] * factor);
    const uint right = pack_pair(from[4] * factor, from[5] * factor);
    const uint traded = exchange_word(odd ? left : right, 1);
    if (exists && (VALUE_SIZE % 16 == 0 || 8 * j + own_column < VALUE_SIZE)) {
      *(global uint2*)(to + own_column + 8 * j) =
          (uint2)(odd ? traded : left, odd ? right : traded);
    }
  }
#else
  FOR_EACH_BLOCK(j, PADDED_VALUE_SIZE) {
    UNROLL for (int e = 0; e < 2; e++) {
      const int column = 8 * j + 2 * t + e;
      if (exists && column < VALUE_SIZE) to[column] = NARROW(IN, sums[4 * j + 2 * h + e] * factor);
    }
  }
#endif
}
