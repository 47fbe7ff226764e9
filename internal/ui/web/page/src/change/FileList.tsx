import type { ReactElement } from "react";
import { changed } from "../address";
import { LongList } from "../parts/LongList";
import type { DiffFile, Note } from "../types";
import { lastPart } from "../words";
import { Size, fileId } from "./FileDiff";

export function FileList({ files, notes, chosen }: { files: DiffFile[]; notes: Map<string, Note[]>; chosen: string | null }): ReactElement {
  const draw = (file: DiffFile): ReactElement => (
    <a
      data-qid="file-link"
      title={file.path}
      aria-current={file.path === chosen}
      href={changed({ file: file.path })}
      onClick={() => document.getElementById(fileId(file.path))?.scrollIntoView()}
    >
      <span className="name">
        {lastPart(file.path)} <span className="dim">{file.path.slice(0, -lastPart(file.path).length - 1)}</span>
      </span>
      {notes.has(file.path) && (
        <span className="badge ask" title="Findings and mutants">
          {notes.get(file.path)?.length}
        </span>
      )}
      {file.insertions + file.deletions > 0 ? <Size {...file} /> : <span className="dim">{file.binary ? "binary" : file.kind}</span>}
    </a>
  );
  return (
    <nav className="files" aria-label="Files">
      <LongList items={files} height={28} draw={draw} />
    </nav>
  );
}
