// The kernels that move elements without reading them. Each one's `job.words` starts with two words of fill.

const MOVE_NEAREST = 0u;
const MOVE_TAKE = 1u;
const MOVE_JOIN = 2u;

// In place of an input element: the fill, and an element that another dispatch writes.
const OUTSIDE = 0xffffffffu;
const ELSEWHERE = 0xfffffffeu;

// After the fill: the axis's input and output lengths, the elements inside it, and the indices.
fn taken(index: u32) -> u32 {
    let inner = job.words[4];
    let picked = job.words[5u + index / inner % job.words[3]];
    let source = (index / inner / job.words[3] * job.words[2] + picked) * inner + index % inner;
    return select(OUTSIDE, source, picked < job.words[2]);
}

// After the fill: the length of a run of the output, where this part starts within it, and the part's length there.
fn joined(index: u32) -> u32 {
    let within = index % job.words[2] - job.words[3];
    return select(ELSEWHERE, index / job.words[2] * job.words[4] + within, within < job.words[4]);
}

// Adds to a word of the output what comes from the bound page. A word is several small elements or half a large one.
fn move_word(word: u32, how: u32) {
    let per_word = max(4u / job.size, 1u);
    let first = select(word * per_word, word / 2u, job.size == 8u);
    for (var part = 0u; part < per_word && first + part < job.output_count; part++) {
        let index = job.output_first + first + part;
        var source = 0u;
        if how == MOVE_NEAREST {
            source = nearest(index);
        } else if how == MOVE_TAKE {
            source = taken(index);
        } else {
            source = joined(index);
        }
        let local = source - job.input_first;
        if source == OUTSIDE {
            output[word] |= job.words[select(0u, word % 2u, job.size == 8u)] << (part * job.size * 8u);
        } else if local < job.input_count && job.size == 8u {
            output[word] = input[2u * local + word % 2u];
        } else if local < job.input_count {
            output[word] |= load_bits(local) << (part * job.size * 8u);
        }
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn run_take(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let word = invocation(id, groups);
    if word < job.invocations {
        move_word(word, MOVE_TAKE);
    }
}

// The last of `job.words` is the first word of the output that the part may reach.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_join(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let word = invocation(id, groups);
    if word < job.invocations {
        move_word(job.words[5] + word, MOVE_JOIN);
    }
}
