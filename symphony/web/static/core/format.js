// Numbers, times and names as people read them. Times are milliseconds.

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const formatOf = (options) => new Intl.DateTimeFormat(undefined, options).format;
export const count = new Intl.NumberFormat("en").format;
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
export const clock = formatOf({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
export const exactClock = formatOf({ hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
export const dayAndClock = formatOf({
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});
export const fullDay = formatOf({ weekday: "long", year: "numeric", month: "long", day: "numeric" });
export const utcDay = formatOf({ month: "short", day: "numeric", timeZone: "UTC" });

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
// Only a plain word, since a text may start with the name of a file, a hook or a program.
export const capitalized = (text) => text.replace(/^[a-z](?=[a-z]*(?: |$))/, (letter) => letter.toUpperCase());
export const words = (name) => capitalized(name.replaceAll("_", " "));

export function duration(ms) {
  const whole = (unit) => Math.floor(Math.max(ms, 0) / unit);
  if (ms < MINUTE) return `${whole(1000)}s`;
  if (ms < HOUR) return `${whole(MINUTE)}m`;
  const [large, small] =
    ms < DAY ? [`${whole(HOUR)}h`, `${whole(MINUTE) % 60}m`] : [`${whole(DAY)}d`, `${whole(HOUR) % 24}h`];
  return small.startsWith("0") ? large : `${large} ${small}`;
}

export function moment(at, now) {
  return new Date(at).toDateString() === new Date(now).toDateString() ? exactClock(at) : dayAndClock(at);
}

export const shortHead = (head) => head.slice(0, 7);

export function bytes(size) {
  const [unit, name] = size >= 1e6 ? [1e6, "MB"] : size >= 1e3 ? [1e3, "kB"] : [1, "B"];
  return `${Number((size / unit).toPrecision(3))} ${name}`;
}
