import Anser from "anser";
import { type ReactElement, memo } from "react";

/** An agent's transcript marks its tools, edits, results and errors so. */
const marks: [start: string, className: string][] = [
  ["$ ", "tool"],
  ["  + ", "added"],
  ["  - ", "removed"],
  ["  | ", "dim"],
  ["! ", "removed"],
];

function Marked({ text }: { text: string }): ReactElement {
  return (
    <>
      {text.split(/(?<=\n)/).map((line, i) => {
        const className = marks.find(([start]) => line.startsWith(start))?.[1];
        return className ? (
          <span key={i} className={className}>
            {line}
          </span>
        ) : (
          line
        );
      })}
    </>
  );
}

export const LogText = memo(function LogText({ text }: { text: string }): ReactElement {
  if (!text.includes("\x1b")) return <Marked text={text} />;
  const pieces = Anser.ansiToJson(text, { use_classes: true, remove_empty: true });
  return (
    <>
      {pieces.map((piece, i) => (
        <span key={i} className={[piece.fg?.replace("bright-", ""), ...piece.decorations].join(" ")}>
          {piece.content}
        </span>
      ))}
    </>
  );
});
