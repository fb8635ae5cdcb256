// The separable kernel. `job.words` is the op, the axis's input and output lengths, the elements inside it, this
// pass's first and end taps, whether the pass is the first and whether the last, and then the spans.

const WINDOW_ANY = 0u;
const WINDOW_MEAN = 2u;
const WINDOW_MAX = 3u;

@compute @workgroup_size(WORKGROUP_SIZE)
fn run_window(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let own = invocation(id, groups);
    if own >= job.invocations {
        return;
    }
    let op = job.words[0];
    let inner = job.words[3];
    let index = job.output_first + own;
    let span = 8u + 2u * (index / inner % job.words[2]);
    let taps = job.words[span + 1u] - job.words[span];
    let first = (index / inner / job.words[2] * job.words[1] + job.words[span]) * inner + index % inner;

    var total = from_bits(select(output[own], SIGN | INFINITY, op == WINDOW_MAX && job.words[6] == 1u));
    for (var tap = job.words[4]; tap < min(taps, job.words[5]); tap++) {
        let source = first + tap * inner - job.input_first;
        if source >= job.input_count {
            continue;
        }
        let x = load(source);
        if op == WINDOW_MEAN {
            total += x;
        } else if op == WINDOW_MAX {
            total = select(total, x, !is_nan(total) && (is_nan(x) || x > total));
        } else if is_set(x) && !is_set(total) {
            total = select(f32(tap + 1u), 1.0, op == WINDOW_ANY);
        }
    }
    store(own, select(total, total / f32(taps), op == WINDOW_MEAN && job.words[7] == 1u));
}
