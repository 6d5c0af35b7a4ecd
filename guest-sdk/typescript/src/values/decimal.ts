const SYNTAX = /^(-?(?:0|[1-9]\d*))(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

/** A number as a count of units of `10 ** -places`. */
interface Scaled {
  units: bigint;
  places: number;
}

/** A decimal, its text in JSON's number syntax, or an integer. */
type Operand = Decimal | string | bigint | number;

/**
 * An exact decimal number. It is immutable, and keeps its trailing zeros.
 *
 * ```ts
 * Decimal.from("0.10").add("0.20").multiply(3).toString(); // "0.90"
 * ```
 */
export class Decimal {
  readonly #text: string;

  private constructor(text: string) {
    this.#text = text;
  }

  /** It throws on a `number` that is not a safe integer, which may have been rounded already. */
  static from(value: Operand): Decimal {
    if (value instanceof Decimal) return value;
    if (typeof value === "number" && !Number.isSafeInteger(value)) {
      throw new RangeError(`${value} may not be exact; give a decimal as a string`);
    }
    const text = String(value);
    if (!SYNTAX.test(text)) throw new SyntaxError(`${JSON.stringify(text)} is not a decimal number`);
    return new Decimal(text);
  }

  add(other: Operand): Decimal {
    const [left, right, places] = this.#alignedWith(other);
    return new Decimal(spell(left + right, places));
  }

  subtract(other: Operand): Decimal {
    const [left, right, places] = this.#alignedWith(other);
    return new Decimal(spell(left - right, places));
  }

  multiply(other: Operand): Decimal {
    const [left, right] = [this.#scaled(), Decimal.from(other).#scaled()];
    return new Decimal(spell(left.units * right.units, left.places + right.places));
  }

  /** The quotient with so many decimal places. A tie is rounded to the even digit. */
  divide(divisor: Operand, places: number): Decimal {
    if (!Number.isSafeInteger(places) || places < 0) throw new RangeError(`${places} is not a number of places`);
    const [left, right] = this.#alignedWith(divisor);
    return new Decimal(spell(divideHalfEven(shift(left, places), right), places));
  }

  /** This number with so many decimal places. A tie is rounded to the even digit. */
  round(places = 0): Decimal {
    return this.divide(1, places);
  }

  /** -1, 0 or 1, as this number is below, equal to or above the other. */
  compare(other: Operand): -1 | 0 | 1 {
    const [left, right] = this.#alignedWith(other);
    return left < right ? -1 : left > right ? 1 : 0;
  }

  /** The nearest `number`. */
  toNumber(): number {
    return Number(this.#text);
  }

  toString(): string {
    return this.#text;
  }

  /** In JSON it is a number, with every digit. */
  toJSON(): unknown {
    return JSON.rawJSON(this.#text);
  }

  /** Refuses operators, as `+` would join two texts and `<` would compare them. */
  valueOf(): never {
    throw new TypeError("operators do not work on a Decimal; use its methods, such as add and compare");
  }

  #scaled(): Scaled {
    const [, whole = "", fraction = "", exponent = "0"] = SYNTAX.exec(this.#text)!;
    const [units, places] = [BigInt(whole + fraction), fraction.length - Number(exponent)];
    return places < 0 ? { units: shift(units, -places), places: 0 } : { units, places };
  }

  /** The units of both numbers, with the places of the finer one. */
  #alignedWith(other: Operand): [left: bigint, right: bigint, places: number] {
    const [left, right] = [this.#scaled(), Decimal.from(other).#scaled()];
    const places = Math.max(left.places, right.places);
    return [shift(left.units, places - left.places), shift(right.units, places - right.places), places];
  }
}

function shift(units: bigint, places: number): bigint {
  return units * 10n ** BigInt(places);
}

function magnitude(units: bigint): bigint {
  return units < 0n ? -units : units;
}

function divideHalfEven(dividend: bigint, divisor: bigint): bigint {
  const quotient = dividend / divisor;
  const pastHalf = 2n * magnitude(dividend % divisor) - magnitude(divisor);
  if (pastHalf < 0n || (pastHalf === 0n && quotient % 2n === 0n)) return quotient;
  return dividend < 0n === divisor < 0n ? quotient + 1n : quotient - 1n;
}

function spell(units: bigint, places: number): string {
  const digits = String(magnitude(units)).padStart(places + 1, "0");
  return (units < 0n ? "-" : "") + (places === 0 ? digits : `${digits.slice(0, -places)}.${digits.slice(-places)}`);
}
