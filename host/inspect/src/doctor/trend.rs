//! Tells growth that goes on from growth that levels off, or that comes and goes.
//!
//! A figure is followed against the records that its operator has had, and not against the clock. A pause in the
//! traffic, or a fast replay, then changes nothing.

/// A rise ends at least this many times higher than anything up to its start.
const LEAST_FACTOR: f64 = 1.2;
/// Its last third adds at least this part of what each earlier third did.
const LEAST_PACE: f64 = 0.8;
/// On the way it never falls below this part of its peak.
const DEEPEST_DIP: f64 = 0.75;
/// The points in a rise. A history that has one fewer in all will do too, as the last checkpoint of a run often has
/// no records of its own.
const FEWEST_POINTS: usize = 5;

/// A figure after so many records.
#[derive(Debug, Clone, Copy)]
pub(super) struct Point {
    pub records: f64,
    pub value: f64,
}

/// Where the longest rise starts that lasts to the last point and adds at least `least`. Records must increase.
pub(super) fn start_of_rise(points: &[Point], least: f64) -> Option<usize> {
    let (end, mut peak) = (points.last().filter(|_| points.len() + 1 >= FEWEST_POINTS)?.value, 0.0_f64);
    (0..=points.len().saturating_sub(FEWEST_POINTS)).find(|&start| {
        peak = peak.max(points[start].value);
        end >= LEAST_FACTOR * peak && end - peak >= least && is_steady(&points[start..])
    })
}

fn is_steady(points: &[Point]) -> bool {
    let (first, last) = (points[0].records, points[points.len() - 1].records);
    let at = |third: f64| value_at(points, first + (last - first) * third / 3.0);
    let [early, middle, late] = [0.0, 1.0, 2.0].map(|third| at(third + 1.0) - at(third));
    let mut peak = 0.0_f64;
    let holds_up = points.iter().all(|point| {
        peak = peak.max(point.value);
        point.value >= DEEPEST_DIP * peak
    });
    // After a load of old records, the few that have come since weigh nothing, though they are what counts.
    let is_recent = points[points.len() - 1].value > points[points.len() - 1 - (points.len() / 4).max(2)].value;
    // One late jump is no trend.
    holds_up && is_recent && late >= LEAST_PACE * early.max(middle) && early.min(middle) > late / 10.0
}

fn value_at(points: &[Point], records: f64) -> f64 {
    let next = points.partition_point(|point| point.records < records).clamp(1, points.len() - 1);
    let (a, b) = (points[next - 1], points[next]);
    a.value + (b.value - a.value) * (records - a.records) / (b.records - a.records)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rise(curve: impl Fn(f64) -> f64) -> Option<usize> {
        let points: Vec<_> = (1..=40).map(f64::from).map(|records| Point { records, value: curve(records) }).collect();
        start_of_rise(&points, 100.0)
    }

    #[test]
    fn growth_that_goes_on_is_a_rise_even_if_it_began_late_or_slows_a_little() {
        assert_eq!(rise(|x| 50.0 * x), Some(0));
        assert!(rise(|x| 1000.0 + 100.0 * (x - 30.0).max(0.0)).is_some_and(|start| start > 20));
        assert!(rise(|x| 500.0 * x.powf(0.7)).is_some());
        assert!(rise(|x| 50.0 * x + 20.0 * (x % 3.0)).is_some());
    }

    #[test]
    fn growth_that_levels_off_or_comes_and_goes_is_none() {
        assert_eq!(rise(|x| 50.0 * x.min(35.0)), None);
        assert_eq!(rise(|x| 1e4 * (1.0 - (-x / 20.0).exp())), None);
        assert_eq!(rise(|x| 100.0 * ((x - 1.0) % 10.0)), None);
        assert_eq!(rise(|x| if x < 40.0 { 1000.0 + x } else { 5000.0 }), None);
        assert_eq!(rise(|x| x), None);
    }
}
