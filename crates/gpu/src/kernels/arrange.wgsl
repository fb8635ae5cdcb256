// The kernels that copy elements of any dtype without interpreting them: take, join, and the nearest-neighbour gather
// of `gather.wgsl`. They differ only in how they find an output element's source. An invocation fills one word.
//
// In all three, `job.words` starts with the two words of the fill value.

// The ways to find a source.
const SOURCE_BY_NEAREST = 0u;
const SOURCE_BY_TAKE = 1u;
const SOURCE_BY_JOIN = 2u;

// Sources that are not an index: the output gets the fill value, or another part of the join supplies it.
const OUTSIDE_INPUT = 0xffffffffu;
const IN_ANOTHER_PART = 0xfffffffeu;

// Where a take's parameters are in `job.words`: the axis's length in the input and in the output, the elements between
// neighbours along it, and the list of indices.
const TAKE_INPUT_LEN = 2u;
const TAKE_OUTPUT_LEN = 3u;
const TAKE_INNER = 4u;
const TAKE_INDICES = 5u;

// Where a join's parameters are in `job.words`: the length of a row of the output, where in a row this part starts,
// the part's length there, and the first word of the output's page that the part may reach.
const JOIN_ROW_LEN = 2u;
const JOIN_PART_START = 3u;
const JOIN_PART_LEN = 4u;
const JOIN_FIRST_WORD = 5u;

// The input element that a take copies to output element `index`.
fn take_source(index: u32) -> u32 {
    let input_len = job.words[TAKE_INPUT_LEN];
    let output_len = job.words[TAKE_OUTPUT_LEN];
    let inner = job.words[TAKE_INNER];
    let outer_index = index / inner / output_len;
    let picked = job.words[TAKE_INDICES + index / inner % output_len];
    let source = (outer_index * input_len + picked) * inner + index % inner;
    return select(OUTSIDE_INPUT, source, picked < input_len);
}

// The element of this part that a join copies to output element `index`.
fn join_source(index: u32) -> u32 {
    let row_len = job.words[JOIN_ROW_LEN];
    let part_len = job.words[JOIN_PART_LEN];
    // Before the part's start this wraps to a huge number, so one comparison tests both ends.
    let within_part = index % row_len - job.words[JOIN_PART_START];
    return select(IN_ANOTHER_PART, index / row_len * part_len + within_part, within_part < part_len);
}

fn find_source(index: u32, method: u32) -> u32 {
    if method == SOURCE_BY_NEAREST {
        return nearest_source(index);
    }
    if method == SOURCE_BY_TAKE {
        return take_source(index);
    }
    return join_source(index);
}

// Adds to a word of the output what comes from the bound page. A word is several small elements or half a large one.
fn copy_to_word(word: u32, method: u32) {
    let is_wide = job.element_bytes == 8u;
    let per_word = elements_per_word(job.element_bytes);
    let first = first_element_of_word(word, job.element_bytes);
    for (var part = 0u; part < per_word && first + part < job.output_count; part++) {
        let source = find_source(job.output_first + first + part, method);
        // Before the page's start this wraps to a huge number.
        let in_page = source - job.input_first;
        let shift = part * job.element_bytes * 8u;
        if source == OUTSIDE_INPUT {
            let fill = job.words[select(0u, word % 2u, is_wide)];
            output[word] |= fill << shift;
        } else if in_page < job.input_count && is_wide {
            output[word] = input[2u * in_page + word % 2u];
        } else if in_page < job.input_count {
            output[word] |= load_bits(in_page) << shift;
        }
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn run_take(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let word = invocation_number(id, workgroups);
    if word < job.invocations {
        copy_to_word(word, SOURCE_BY_TAKE);
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn run_join(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let word = invocation_number(id, workgroups);
    if word < job.invocations {
        copy_to_word(job.words[JOIN_FIRST_WORD] + word, SOURCE_BY_JOIN);
    }
}
