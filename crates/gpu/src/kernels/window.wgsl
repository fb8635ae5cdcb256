// The separable kernel. `job.words` is the op, the axis's input and output lengths, the elements inside it, this
// pass's first and end taps, whether the pass is the first and whether the last, and then for each output
// its first input, its end, and the word at which its weights begin.

const WINDOW_ANY = 0u;
const WINDOW_MEAN = 2u;
const WINDOW_MAX = 3u;
const WINDOW_WEIGHTED = 4u;
const WINDOW_BYTES = 5u;
const WINDOW_BLEND = 6u;
const WEIGHT_BITS = 22u;

@compute @workgroup_size(WORKGROUP_SIZE)
fn run_window(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let own = invocation(id, groups);
    if own >= job.invocations {
        return;
    }
    let op = job.words[0];
    let inner = job.words[3];
    let index = job.output_first + own;
    let span = 8u + 3u * (index / inner % job.words[2]);
    let taps = job.words[span + 1u] - job.words[span];
    let first = (index / inner / job.words[2] * job.words[1] + job.words[span]) * inner + index % inner;

    var total = from_bits(select(output[own], SIGN | INFINITY, op == WINDOW_MAX && job.words[6] == 1u));
    var whole_total = bitcast<i32>(output[own]);
    // Equal values blend to that very value. That can be seen only if this pass reads them all.
    var least = from_bits(INFINITY);
    var greatest = from_bits(SIGN | INFINITY);
    var taps_seen = 0u;
    for (var tap = job.words[4]; tap < min(taps, job.words[5]); tap++) {
        let source = first + tap * inner - job.input_first;
        if source >= job.input_count {
            continue;
        }
        let x = load(source);
        var weight = 1.0;
        if op >= WINDOW_WEIGHTED {
            weight = from_bits(job.words[job.words[span + 2u] + tap]);
        }
        taps_seen++;
        if !is_set(weight) {
            continue;
        }
        least = min(least, x);
        greatest = max(greatest, x);
        if op == WINDOW_BYTES {
            whole_total += i32(x) * i32(weight);
        } else if op == WINDOW_WEIGHTED || op == WINDOW_BLEND {
            total += x * weight;
        } else if op == WINDOW_MEAN {
            total += x;
        } else if op == WINDOW_MAX {
            total = select(total, x, !is_nan(total) && (is_nan(x) || x > total));
        } else if is_set(x) && !is_set(total) {
            total = select(f32(tap + 1u), 1.0, op == WINDOW_ANY);
        }
    }
    if op == WINDOW_BYTES {
        let byte = clamp((whole_total + (1i << (WEIGHT_BITS - 1u))) >> WEIGHT_BITS, 0, 255);
        output[own] = bitcast<u32>(select(whole_total, byte, job.words[7] == 1u));
        return;
    }
    let is_last_of_mean = op == WINDOW_MEAN && job.words[7] == 1u;
    let is_constant = taps_seen == taps && !is_nan(total) && least == greatest && (op == WINDOW_BLEND || is_last_of_mean);
    store(own, select(select(total, total / f32(taps), is_last_of_mean), least, is_constant));
}
