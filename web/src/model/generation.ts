export const LAST_GENERATION = 2n ** 63n - 1n;

/** Any larger exponent is far beyond the last generation, and would take long to compute. */
const MAX_EXPONENT = 100;

/** Reads 1,000,000 or 1 000 000 or 1e6 or 10^6. Undefined unless it is a whole number. */
export function parseGeneration(typed: string): bigint | undefined {
  const text = typed.trim();
  if (/^\d{1,3}([,.'\s])\d{3}(\1\d{3})*$/.test(text)) return BigInt(text.replace(/\D/g, ""));
  const power = (base: string, exponent = "0") =>
    BigInt(base) ** BigInt(Math.min(Number(exponent), MAX_EXPONENT));
  const [, base, exponent] = /^(\d+)\s*\^\s*(\d+)$/.exec(text) ?? [];
  if (base) return power(base, exponent);
  const [, whole, fraction = "", zeros] = /^(\d+)(?:\.(\d+))?(?:e\+?(\d+))?$/i.exec(text) ?? [];
  if (!whole) return undefined;
  const [scaled, unit] = [
    BigInt(whole + fraction) * power("10", zeros),
    10n ** BigInt(fraction.length),
  ];
  return scaled % unit === 0n ? scaled / unit : undefined;
}
