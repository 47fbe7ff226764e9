import type { ChangeData, HunkData } from "react-diff-view";
import type { Hunk } from "../types";

/** A diff is drawn in pieces of about this many lines, each when it comes near the window. */
const pieceLines = 120;

export interface Piece {
  hunks: HunkData[];
  lines: number;
}

function changesOf(hunk: Hunk): ChangeData[] {
  let old = hunk.old_start;
  let now = hunk.new_start;
  return hunk.lines.map((line): ChangeData => {
    const content = line.slice(1);
    if (line.startsWith("+")) return { type: "insert", isInsert: true, lineNumber: now++, content };
    if (line.startsWith("-")) return { type: "delete", isDelete: true, lineNumber: old++, content };
    return { type: "normal", isNormal: true, oldLineNumber: old++, newLineNumber: now++, content };
  });
}

/** Only the first part of a hunk has its heading as content. */
function partsOf(hunk: Hunk): HunkData[] {
  const changes = changesOf(hunk);
  const parts: HunkData[] = [];
  let oldStart = hunk.old_start;
  let newStart = hunk.new_start;
  for (let first = 0; first < changes.length; first += pieceLines) {
    const some = changes.slice(first, first + pieceLines);
    const oldLines = some.filter((change) => change.type !== "insert").length;
    const newLines = some.filter((change) => change.type !== "delete").length;
    parts.push({ content: first === 0 ? `@@ ${hunk.heading}` : "", oldStart, newStart, oldLines, newLines, changes: some });
    oldStart += oldLines;
    newStart += newLines;
  }
  return parts;
}

export function piecesOf(hunks: Hunk[]): Piece[] {
  const pieces: Piece[] = [];
  for (const part of hunks.flatMap(partsOf)) {
    const last = pieces.at(-1);
    if (last && last.lines + part.changes.length <= pieceLines) {
      last.hunks.push(part);
      last.lines += part.changes.length;
    } else {
      pieces.push({ hunks: [part], lines: part.changes.length });
    }
  }
  return pieces;
}

/** Returns the number by which a finding names a line: that in the new file, or in the old one if the file is gone. */
export function lineOf(change: ChangeData, isDeleted: boolean): number | undefined {
  if (change.type === "normal") return change.newLineNumber;
  return change.type === "insert" || isDeleted ? change.lineNumber : undefined;
}
