//! The three directions in which vectors of features differ most, which a feature map shows as red, green and blue.

/// The rounds of power iteration for each direction.
const ROUNDS: usize = 16;

/// Three unit vectors, in order of decreasing variance.
#[derive(Clone)]
pub struct PrincipalComponents {
    directions: [Vec<f32>; 3],
    /// Where the mean of the fitted vectors lies along each direction.
    mean_along: [f32; 3],
}

pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl PrincipalComponents {
    /// Fits the components to `vectors`, each of which has `vector_len` values.
    pub(crate) fn fit(vectors: &[&[f32]], vector_len: usize) -> Self {
        let mean_of = |channel: usize| vectors.iter().map(|vector| vector[channel]).sum::<f32>() / vectors.len() as f32;
        let mean: Vec<f32> = (0..vector_len).map(mean_of).collect();
        let centred = |vector: &&[f32]| vector.iter().zip(&mean).map(|(value, mean)| value - mean).collect();
        let mut residuals: Vec<Vec<f32>> = vectors.iter().map(centred).collect();

        let directions: [Vec<f32>; 3] = std::array::from_fn(|_| {
            let direction = strongest_direction(&residuals, vector_len);
            remove_direction(&mut residuals, &direction);
            direction
        });
        let mean_along = directions.each_ref().map(|direction| dot(&mean, direction));
        Self { directions, mean_along }
    }

    /// How far `vector` is from the mean along each direction.
    pub(crate) fn scores(&self, vector: &[f32]) -> [f32; 3] {
        [0, 1, 2].map(|component| dot(vector, &self.directions[component]) - self.mean_along[component])
    }
}

/// Finds the direction of greatest variance by power iteration, starting from the longest vector.
fn strongest_direction(vectors: &[Vec<f32>], vector_len: usize) -> Vec<f32> {
    let longest = vectors.iter().max_by(|a, b| dot(a, a).total_cmp(&dot(b, b)));
    let mut direction = longest.cloned().unwrap_or_default();
    for _ in 0..ROUNDS {
        let mut next = vec![0.0; vector_len];
        for vector in vectors {
            let weight = dot(vector, &direction);
            for (sum, value) in next.iter_mut().zip(vector) {
                *sum += weight * value;
            }
        }
        let norm = dot(&next, &next).sqrt().max(f32::MIN_POSITIVE);
        direction = next.iter().map(|value| value / norm).collect();
    }
    direction
}

/// Subtracts from each vector its projection on `direction`.
fn remove_direction(vectors: &mut [Vec<f32>], direction: &[f32]) {
    for vector in vectors {
        let weight = dot(vector, direction);
        for (value, along) in vector.iter_mut().zip(direction) {
            *value -= weight * along;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_widest_spread_comes_first_whatever_the_mean() {
        let vectors: [&[f32]; 4] = [&[101.0, 0.0], &[99.0, 0.0], &[100.0, 5.0], &[100.0, -5.0]];
        let [first, second, _] = PrincipalComponents::fit(&vectors, 2).directions;
        assert_eq!([first[0].abs(), first[1].abs()], [0.0, 1.0]);
        assert_eq!([second[0].abs(), second[1].abs()], [1.0, 0.0]);
    }
}
