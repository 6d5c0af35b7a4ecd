//! Keeps JSON, of which the host knows no more than that.

use serde::{Deserialize, Serialize};
use weir_sdk::{Context, Json, Result, Row, ValueState};

#[derive(Row)]
struct Signup {
    name: String,
}

#[derive(Serialize, Deserialize)]
struct Profile {
    name: String,
}

const PROFILE: ValueState<Json<Profile>> = ValueState::new("profile");

fn process(ctx: &Context, Signup { name }: Signup) -> Result<()> {
    PROFILE.set(ctx, Json(Profile { name }))
}

weir_sdk::operator! { inputs: { signups: process }, outputs: {}, states: [PROFILE] }
