//! Finds the distance to the nearest of many points.
//!
//! This is a k-d tree that keeps the bounds of each node. The points lie on a grid, so thousands share a coordinate, and
//! a query may be far from them all. Tight bounds cope with both.

use glam::DVec3;

const MAX_LEAF_POINTS: usize = 24;

pub(super) struct PointTree {
    /// Each node has a range of these. Its children have the two halves of that range.
    points: Vec<DVec3>,
    /// The root is node 1, and the children of node `n` are `2n` and `2n + 1`.
    bounds: Vec<Bounds>,
}

#[derive(Clone, Copy, Default)]
struct Bounds {
    min: DVec3,
    max: DVec3,
}

impl Bounds {
    fn distance_squared(self, point: DVec3) -> f64 {
        point.max(self.min).min(self.max).distance_squared(point)
    }
}

/// The nearest point that a search has found so far.
struct Nearest {
    point: DVec3,
    distance_squared: f64,
}

impl PointTree {
    /// There must be some points.
    pub(super) fn new(mut points: Vec<DVec3>) -> Self {
        let mut bounds = vec![Bounds::default(); 2 * points.len().div_ceil(MAX_LEAF_POINTS).next_power_of_two()];
        build(&mut points, 1, &mut bounds);
        Self { points, bounds }
    }

    /// For each query, the distance to the nearest point. This is quickest if each query is near the one before it.
    pub(super) fn distances(&self, queries: impl Iterator<Item = DVec3>) -> impl Iterator<Item = f64> {
        let mut point = self.points[0];
        queries.map(move |query| {
            let mut nearest = Nearest { point, distance_squared: point.distance_squared(query) };
            self.search(&self.points, 1, query, &mut nearest);
            point = nearest.point;
            nearest.distance_squared.sqrt()
        })
    }

    fn search(&self, points: &[DVec3], node: usize, query: DVec3, nearest: &mut Nearest) {
        if points.len() <= MAX_LEAF_POINTS {
            for &point in points {
                let distance_squared = point.distance_squared(query);
                if distance_squared < nearest.distance_squared {
                    *nearest = Nearest { point, distance_squared };
                }
            }
            return;
        }
        let halves: [&[DVec3]; 2] = points.split_at(points.len() / 2).into();
        let gaps = [0, 1].map(|side| self.bounds[2 * node + side].distance_squared(query));
        for side in if gaps[0] <= gaps[1] { [0, 1] } else { [1, 0] } {
            if gaps[side] < nearest.distance_squared {
                self.search(halves[side], 2 * node + side, query, nearest);
            }
        }
    }
}

fn build(points: &mut [DVec3], node: usize, bounds: &mut [Bounds]) {
    let min = points.iter().copied().fold(DVec3::INFINITY, DVec3::min);
    let max = points.iter().copied().fold(DVec3::NEG_INFINITY, DVec3::max);
    bounds[node] = Bounds { min, max };
    if points.len() > MAX_LEAF_POINTS {
        let axis = (max - min).max_position();
        let middle = points.len() / 2;
        points.select_nth_unstable_by(middle, |point, other| point[axis].total_cmp(&other[axis]));
        let (lower, upper) = points.split_at_mut(middle);
        build(lower, 2 * node, bounds);
        build(upper, 2 * node + 1, bounds);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn points(max_count: usize) -> impl Strategy<Value = Vec<DVec3>> {
        prop::collection::vec([0..40u8, 0..40u8, 0..3u8].prop_map(|xyz| DVec3::from(xyz.map(f64::from))), 1..max_count)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_tree_finds_what_trying_every_point_does(points in points(500), queries in points(10)) {
            let nearest = |query: &DVec3| points.iter().map(|point| point.distance(*query)).fold(f64::INFINITY, f64::min);
            let found = Vec::from_iter(PointTree::new(points.clone()).distances(queries.iter().copied()));
            prop_assert_eq!(found, Vec::from_iter(queries.iter().map(nearest)));
        }
    }
}
