// The reduction. Float32 keeps its accuracy because each run is short and summaries are merged as a tree.
// Invocations come in whole sets of one for each group, and take items in turn, so that neighbours read neighbours.

fn store_moments(index: u32, moments: Moments) {
    let at = 5u * index;
    output[at] = moments.count;
    store(at + 1u, moments.mean);
    store(at + 2u, moments.squares);
    store(at + 3u, moments.least);
    store(at + 4u, moments.greatest);
}

fn merged(a: Moments, b: Moments) -> Moments {
    if b.count == 0u {
        return a;
    }
    if a.count == 0u {
        return b;
    }
    let gap = b.mean - a.mean;
    let share = f32(b.count) / f32(a.count + b.count);
    let squares = a.squares + b.squares + gap * gap * share * f32(a.count);
    return Moments(a.count + b.count, a.mean + gap * share, squares, min(a.least, b.least), max(a.greatest, b.greatest));
}

// `job.words` is the groups' count and stride, whether NaN is left out, the first and end of a group's members that
// may be in this page, and then the program.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_measure(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let own = invocation(id, groups);
    if own >= job.invocations {
        return;
    }
    var found = Moments(0u, 0.0, 0.0, from_bits(INFINITY), from_bits(SIGN | INFINITY));
    let count = job.words[0];
    let stride = job.words[1];
    for (var member = job.words[3] + own / count; member < job.words[4]; member += job.invocations / count) {
        let index = (member / stride * count + own % count) * stride + member % stride - job.input_first;
        if index >= job.input_count {
            continue;
        }
        let x = run_program(5u, index);
        if job.words[2] == 1u && is_nan(x) {
            continue;
        }
        // Welford's update.
        let gap = x - found.mean;
        found.count += 1u;
        found.mean = select(found.mean + gap / f32(found.count), x, found.count == 1u);
        found.squares += gap * (x - found.mean);
        if !is_nan(x) {
            found.least = min(found.least, x);
            found.greatest = max(found.greatest, x);
        }
    }
    store_moments(own, found);
}

// Merges summaries with each other and with the one that is in the output already, which starts as zeros.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_merge(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let own = invocation(id, groups);
    if own >= job.invocations {
        return;
    }
    let to = 5u * (job.output_first + own);
    var found = Moments(output[to], from_bits(output[to + 1u]), from_bits(output[to + 2u]), from_bits(output[to + 3u]), from_bits(output[to + 4u]));
    for (var index = own; index < job.input_count; index += job.invocations) {
        let at = 5u * index;
        found = merged(found, Moments(input[at], from_bits(input[at + 1u]), from_bits(input[at + 2u]), from_bits(input[at + 3u]), from_bits(input[at + 4u])));
    }
    store_moments(job.output_first + own, found);
}
