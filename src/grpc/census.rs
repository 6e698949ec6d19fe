//! The messages of `Identify` and `SearchSoups`.

use super::reply;
use crate::engine::Rule;
use crate::engine::fate::{FateKind, Identity};
use crate::engine::objects::Census;
use crate::error::{Error, Reason, Result};
use crate::pattern::{Symmetry, object_name, parse_rule};
use crate::proto::{self, SearchSoupsResponse};
use crate::search::{Plan, Report};

const MAX_PREFIX_BYTES: usize = 256;

fn objects(census: &Census) -> Vec<proto::ObjectCount> {
    let counts = census.commonest_first().into_iter();
    counts
        .map(|(code, count)| proto::ObjectCount {
            apgcode: code.to_string(),
            name: object_name(code).unwrap_or_default().into(),
            count,
        })
        .collect()
}

/// Such as `c/4 diagonal`. Empty for a pattern that does not move.
fn speed(period: u64, (dx, dy): (i64, i64)) -> String {
    let (far, near) =
        (dx.unsigned_abs().max(dy.unsigned_abs()), dx.unsigned_abs().min(dy.unsigned_abs()));
    let direction = match near {
        _ if far == 0 => return String::new(),
        0 => "orthogonal",
        _ if near == far => "diagonal",
        _ => return format!("({far},{near})c/{period} oblique"),
    };
    let common = (1..=far)
        .rev()
        .find(|&factor| far.is_multiple_of(factor) && period.is_multiple_of(factor))
        .unwrap_or(1);
    let unless_one = |number: u64, before: &str| {
        if number == 1 { String::new() } else { format!("{before}{number}") }
    };
    format!("{}c{} {direction}", unless_one(far / common, ""), unless_one(period / common, "/"))
}

pub fn identity(info: proto::BoardInfo, identity: Identity) -> proto::IdentifyResponse {
    proto::IdentifyResponse {
        info: Some(info),
        fate: Some(reply::fate(identity.fate)),
        objects: objects(&identity.objects),
        cycle: identity.cycle.map(|cycle| proto::Cycle {
            apgcode: cycle.apgcode.as_deref().unwrap_or_default().into(),
            min_population: cycle.min_population,
            max_population: cycle.max_population,
            bounds: cycle.bounds.map(reply::rect),
            heat: cycle.heat,
            volatility: cycle.volatility,
            speed: match identity.fate.kind {
                FateKind::Repeating { period, shift } => speed(period, shift),
                _ => String::new(),
            },
        }),
        growth: identity.growth.map(|growth| proto::Growth {
            period: growth.period,
            stream_period: growth.stream_period,
            cells_per_period: growth.cells_per_period,
            emits: objects(&growth.emits),
            proved: growth.is_proved,
            apgcode: growth.apgcode.as_deref().unwrap_or_default().into(),
            name: growth.apgcode.as_deref().and_then(object_name).unwrap_or_default().into(),
            speed: speed(growth.period, growth.shift),
        }),
        note: identity.note.unwrap_or_default(),
    }
}

pub fn plan(request: proto::SearchSoupsRequest) -> Result<Plan> {
    let proto::SearchSoupsRequest { seed_prefix, first_index, count, symmetry, rule, each_soup } =
        request;
    if seed_prefix.len() > MAX_PREFIX_BYTES {
        return Err(Error::invalid(
            "seed_prefix",
            format!("it has at most {MAX_PREFIX_BYTES} bytes"),
        ));
    }
    if rule.contains(':') {
        return Err(Error::invalid("rule", "soups run on the plane, so it takes no grid"));
    }
    let rule = if rule.is_empty() {
        Rule::life()
    } else {
        parse_rule(&rule).map_err(|error| error.in_field("rule"))?
    };
    if !rule.is_isotropic() {
        let cause = "a census needs a rule with Life's symmetries, \
                     since an apgcode stands for every turn and mirror image of an object";
        return Err(Reason::Unsupported.because(cause).in_field("rule"));
    }
    let end = count.map_or(Some(u64::MAX), |count| first_index.checked_add(count));
    let end =
        end.ok_or_else(|| Error::invalid("count", "first_index + count must be below 2^64"))?;
    Ok(Plan {
        seed_prefix,
        symmetry: Symmetry::named(&symmetry, "symmetry")?,
        rule,
        indices: first_index..end,
        reports_each_soup: each_soup,
    })
}

pub fn response(report: Report) -> SearchSoupsResponse {
    let soups = report.soups.into_iter().map(|soup| proto::SoupResult {
        index: soup.index,
        objects: soup.objects.as_ref().map(objects).unwrap_or_default(),
        lifespan: soup.lifespan,
        unsettled: soup.objects.is_none(),
    });
    SearchSoupsResponse {
        next_index: report.next_index,
        objects: objects(&report.objects),
        soups: soups.collect(),
    }
}
