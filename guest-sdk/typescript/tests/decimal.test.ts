import assert from "node:assert/strict";
import { test } from "node:test";

import { Decimal } from "../src/values/decimal.js";

test("sums and products keep every digit", () => {
  assert.equal(Decimal.from("0.10").add("0.2").toString(), "0.30");
  assert.equal(Decimal.from("0.1").subtract("0.25").toString(), "-0.15");
  assert.equal(Decimal.from("12345678901234567890.12").multiply(-3).toString(), "-37037036703703703670.36");
  assert.equal(Decimal.from("1.5e3").add("25E-3").toString(), "1500.025");
});

test("a tie is rounded to the even digit", () => {
  const rounded = ["0.5", "1.5", "2.5", "-0.5", "-1.5", "2.51", "-2.49"].map((text) => Decimal.from(text).round());
  assert.deepEqual(rounded.map(String), ["0", "2", "2", "0", "-2", "3", "-2"]);
  assert.equal(Decimal.from(2n).divide("-0.3", 3).toString(), "-6.667");
  assert.equal(Decimal.from("7").round(2).toString(), "7.00");
});

test("numbers are compared by value", () => {
  const others = ["9.99", "10.00", "1e1", "100"];
  assert.deepEqual(
    others.map((other) => Decimal.from(10).compare(other)),
    [1, 0, 0, -1],
  );
});

test("what may not be exact is refused", () => {
  for (const bad of [0.1, 2 ** 53, "", "01", "1.", "+1", "NaN", "1\n"]) assert.throws(() => Decimal.from(bad));
  assert.throws(() => Decimal.from(1).divide(0, 2), RangeError);
  assert.throws(() => Number(Decimal.from(1)), /use its methods/);
});
