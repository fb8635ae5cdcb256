// The element-wise kernel. `job.words` is the number of ops, and then five words for each.

fn shift_and_divide(x: f32, shift: f32, divisor: f32) -> f32 {
    return select(0.0, (x - shift) / divisor, is_set(divisor));
}

// The program's result for element `index` of the input's page.
fn run_program(index: u32) -> f32 {
    var x = load(index);
    for (var op = 0u; op < job.words[0]; op++) {
        let at = 1u + 5u * op;
        let a = job.words[at + 1u];
        let b = job.words[at + 2u];
        switch job.words[at] {
            // Clip
            case 0u: {
                let above = select(x, from_bits(a), x < from_bits(a));
                x = select(select(above, from_bits(b), above > from_bits(b)), x, is_nan(x));
            }
            // NonZero
            case 1u: {
                x = f32(is_set(x));
            }
            // Standardise: each operand is a flag that says "measured", and then a slot or a constant.
            case 2u: {
                var mean = from_bits(b);
                var deviation = from_bits(job.words[at + 4u]);
                if a == 1u {
                    mean = slots[b].mean;
                }
                if job.words[at + 3u] == 1u {
                    let spread = slots[job.words[at + 4u]];
                    deviation = sqrt(spread.squares / f32(spread.count));
                }
                x = shift_and_divide(x, mean, deviation);
            }
            // Rescale
            case 3u: {
                x = shift_and_divide(x, slots[a].least, slots[a].greatest - slots[a].least);
            }
            // IsChannel
            default: {
                x = f32(!is_nan(x) && x == f32((job.input_first + index) % a + 1u));
            }
        }
    }
    return x;
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn run_map(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let index = invocation(id, groups);
    if index < job.invocations {
        store(index, run_program(index));
    }
}
