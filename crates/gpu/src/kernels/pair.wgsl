// The element-wise kernel with a second input, which is already in the output as float32. `PairOp` in
// `patchlens-compute` says what each op does.

const PAIR_ADD_SCALED = 0u;
const PAIR_MULTIPLY = 1u;

// Where the parameters are in `job.words`: the op's code, its operand, and the program to run on the first input.
const PAIR_CODE = 0u;
const PAIR_OPERAND = 1u;
const PAIR_PROGRAM = 2u;

fn apply_pair_op(x: f32, y: f32) -> f32 {
    if job.words[PAIR_CODE] == PAIR_MULTIPLY {
        return x * y;
    }
    return x + y * float_word(PAIR_OPERAND);
}

// An invocation computes one float32 of the output.
@compute @workgroup_size(WORKGROUP_SIZE)
fn run_pair(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let index = invocation_number(id, workgroups);
    if index < job.invocations {
        store(index, apply_pair_op(run_program(PAIR_PROGRAM, index), from_bits(output[index])));
    }
}
