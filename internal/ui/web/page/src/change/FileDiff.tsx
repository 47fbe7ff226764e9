import { type ReactElement, type ReactNode, memo, useEffect, useMemo, useRef, useState } from "react";
import { Decoration, Diff, Hunk, type HunkData, type HunkTokens, getChangeKey, markEdits, tokenize } from "react-diff-view";
import { changed, useAddress } from "../address";
import { highlighter, languageOf } from "../parts/highlight";
import { Markdown } from "../parts/Markdown";
import type { DiffFile, Note } from "../types";
import { joined, plural } from "../words";
import { type Piece, lineOf, piecesOf } from "./pieces";

const lineHeight = 18;
/** Longer lines, as in minified code, take seconds to highlight. */
const longestHighlighted = 1000;

export const fileId = (path: string): string => `file ${path}`;

export function Size({ insertions, deletions }: { insertions: number; deletions: number }): ReactElement {
  return (
    <span className="size">
      <span className="added">+{insertions}</span> <span className="removed">−{deletions}</span>
    </span>
  );
}

const toneOfNote: Record<string, string> = { error: "bad", warning: "ask", mutant: "ask" };

export function NoteBox({ note }: { note: Note }): ReactElement {
  return (
    <div className={`finding ${toneOfNote[note.kind] ?? "idle"}`} data-qid="finding">
      <b className="code">{note.kind === "mutant" ? "No test notices this mutant" : joined(note.by, note.kind !== "info" && note.kind)}</b>
      {note.kind === "mutant" ? (
        <p>
          <code>{note.text}</code>
        </p>
      ) : (
        <Markdown text={note.text} />
      )}
    </div>
  );
}

/** The diff library was written for another highlighter, which gives the same tree without its root. */
const refractor = { highlight: (text: string, language: string) => highlighter.highlight(language, text).children };

function tokensOf(hunks: HunkData[], path: string): HunkTokens | undefined {
  if (hunks.some((hunk) => hunk.changes.some((change) => change.content.length > longestHighlighted))) return undefined;
  const language = languageOf(path);
  const enhancers = [markEdits(hunks, { type: "block" })];
  return tokenize(hunks, language ? { highlight: true, refractor, language, enhancers } : { highlight: false, enhancers });
}

interface Props {
  file: DiffFile;
  notes?: Note[];
  isSplit: boolean;
}

function Lines({ file, notes = [], isSplit, piece }: Props & { piece: Piece }): ReactElement {
  const tokens = useMemo(() => tokensOf(piece.hunks, file.path), [piece, file.path]);
  const widgets: Record<string, ReactNode> = {};
  for (const change of piece.hunks.flatMap((hunk) => hunk.changes)) {
    const here = notes.filter((note) => note.line === lineOf(change, file.kind === "deleted"));
    if (here.length > 0) widgets[getChangeKey(change)] = here.map((note, i) => <NoteBox key={i} note={note} />);
  }
  return (
    <Diff viewType={isSplit ? "split" : "unified"} diffType="modify" hunks={piece.hunks} tokens={tokens} widgets={widgets}>
      {(hunks) =>
        hunks.flatMap((hunk, i) => [
          ...(hunk.content && Math.max(hunk.oldStart, hunk.newStart) > 1
            ? [<Decoration key={`heading ${i}`}>{hunk.content}</Decoration>]
            : []),
          <Hunk key={i} hunk={hunk} />,
        ])
      }
    </Diff>
  );
}

function LazyLines(props: Props & { piece: Piece }): ReactElement {
  const box = useRef<HTMLDivElement>(null);
  const [isNear, setNear] = useState(false);
  useEffect(() => {
    if (!box.current) return undefined;
    const observer = new IntersectionObserver((entries) => setNear(entries.some((entry) => entry.isIntersecting)), { rootMargin: "600px" });
    observer.observe(box.current);
    return () => observer.disconnect();
  }, [isNear]);
  return isNear ? <Lines {...props} /> : <div ref={box} style={{ height: props.piece.lines * lineHeight }} />;
}

function Folded({ file }: { file: DiffFile }): ReactElement {
  const unfold = [...useAddress().params.getAll("unfold"), file.path];
  return (
    <p>
      <a className="link" data-qid="unfold" href={changed({ unfold })}>
        Show its {plural(file.insertions + file.deletions, "line")}
      </a>
    </p>
  );
}

function Pictures({ file }: { file: DiffFile }): ReactElement {
  return (
    <div className="pictures">
      {file.before && (
        <figure>
          <figcaption className="removed">Before</figcaption>
          <img className="picture" alt="Before" src={file.before} />
        </figure>
      )}
      {file.after && (
        <figure>
          <figcaption className="added">After</figcaption>
          <img className="picture" alt="After" src={file.after} />
        </figure>
      )}
    </div>
  );
}

export const FileDiff = memo(function FileDiff(props: Props): ReactElement {
  const { file, notes = [] } = props;
  const pieces = useMemo(() => piecesOf(file.hunks), [file]);
  const isShown = (note: Note): boolean =>
    pieces.some((piece) =>
      piece.hunks.some((hunk) => hunk.changes.some((change) => lineOf(change, file.kind === "deleted") === note.line)),
    );
  const hasPicture = Boolean(file.before ?? file.after);
  return (
    <details className="file" id={fileId(file.path)} data-qid="file-diff" open>
      <summary data-qid="fold-file">
        <code>
          {file.from && `${file.from} → `}
          <b>{file.path}</b>
        </code>{" "}
        <span className="dim">
          {joined(file.kind !== "modified" && file.kind, file.binary && "binary", file.mode && `mode ${file.mode}`)}
        </span>{" "}
        {!file.binary && <Size {...file} />}
      </summary>
      {notes
        .filter((note) => !isShown(note))
        .map((note, i) => (
          <NoteBox key={i} note={{ ...note, by: `${note.by}, line ${note.line}` }} />
        ))}
      {hasPicture && <Pictures file={file} />}
      {file.binary && !hasPicture && <p className="dim">A binary file, which is not shown.</p>}
      {file.folded && <Folded file={file} />}
      {pieces.map((piece, i) => (
        <LazyLines key={i} {...props} piece={piece} />
      ))}
    </details>
  );
});
