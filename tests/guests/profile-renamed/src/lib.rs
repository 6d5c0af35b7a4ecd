//! Declares the state of `profile` alike, but cannot read what that has stored.

use serde::{Deserialize, Serialize};
use weir_sdk::{Context, Json, Result, Row, ValueState};

#[derive(Row)]
struct Signup {}

#[derive(Default, Serialize, Deserialize)]
struct Profile {
    full_name: String,
}

const PROFILE: ValueState<Json<Profile>> = ValueState::new("profile");

fn process(ctx: &Context, _: Signup) -> Result<()> {
    PROFILE.set(ctx, Json(Profile::default()))
}

weir_sdk::operator! { inputs: { signups: process }, outputs: {}, states: [PROFILE] }
