// Text that a person judges, in which nothing may be hidden.

import { h } from "../core/dom.js";

// Controls, and what has no width or reorders its neighbours. Joiners and variation selectors are part of emoji.
const INVISIBLE = /((?![\t\n]|(?<=\P{ASCII})[\u200c\u200d\ufe0f])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{DI}])/u;

/** Names the characters that would otherwise not be seen. */
export function revealed(text) {
  if (!INVISIBLE.test(text)) return text;
  const name = (letter) => `U+${letter.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return text.split(INVISIBLE).map((piece, index) => {
    if (index % 2 === 0) return piece;
    return piece === "\r" ? h("span.return", "␍") : h("span.invisible", name(piece));
  });
}

export function diffLines(text) {
  return text.split("\n").map((line) => h({ "+": "ins", "-": "del" }[line[0]] ?? "span", revealed(`${line}\n`)));
}
