import type { ReactElement } from "react";
import { type Look, look } from "../words";

export function Tag({ mark, word, tone }: Look): ReactElement {
  return (
    <span className={`badge ${tone}`}>
      <span aria-hidden>{mark}</span> {word}
    </span>
  );
}

export function Badge({ status, word }: { status: string; word?: string }): ReactElement {
  const shown = look(status);
  return <Tag {...shown} word={word ?? shown.word} />;
}

export function RunBadge({ status }: { status: string }): ReactElement {
  return <Badge status={status} word={status === "PASS" ? "passed" : undefined} />;
}
