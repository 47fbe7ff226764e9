import { type ReactElement, useLayoutEffect, useRef, useState } from "react";
import { runPath, usePolled } from "../api";
import { Blocker } from "../parts/Blocker";
import { Code, Markdown } from "../parts/Markdown";
import type { Hit, Page } from "../types";
import { lastPart, plural } from "../words";
import { LogText } from "./LogText";

/** Place is a page: from an offset on or, with from -1, up to one. */
interface Place {
  from: number;
  to?: number;
}

const start: Place = { from: 0 };
const end: Place = { from: -1 };

interface Props {
  run: string;
  path: string;
  isLive?: boolean;
}

function Hits({ run, path, words, show }: Props & { words: string; show: (place: Place) => void }): ReactElement | null {
  const { data: hits } = usePolled<Hit[]>(runPath(run, "search", { path, q: words }), 0);
  if (!hits) return null;
  return (
    <div className="hits" data-qid="hits">
      {hits.length === 0 && <p className="dim">No line has that.</p>}
      {hits.map((hit) => (
        <button key={hit.offset} className="bare" data-qid="hit" onClick={() => show({ from: hit.offset })}>
          <code>
            <span className="dim">{hit.line}</span> {hit.text}
          </code>
        </button>
      ))}
    </div>
  );
}

function Pager({ page, show }: { page: Page; show: (place: Place) => void }): ReactElement {
  const isFirst = page.from === 0;
  const isLast = page.to === page.size;
  return (
    <>
      <button data-qid="page-first" disabled={isFirst} onClick={() => show(start)}>
        Start
      </button>
      <button data-qid="page-earlier" disabled={isFirst} onClick={() => show({ from: -1, to: page.from })}>
        Earlier
      </button>
      <button data-qid="page-later" disabled={isLast} onClick={() => show({ from: page.to })}>
        Later
      </button>
      <button data-qid="page-last" disabled={isLast} onClick={() => show(end)}>
        End
      </button>
    </>
  );
}

function Text({ path, page, showsEnd }: { path: string; page: Page; showsEnd: boolean }): ReactElement {
  const box = useRef<HTMLPreElement>(null);
  // A growing log is followed until a person scrolls up in it.
  const isFollowing = useRef(showsEnd);
  useLayoutEffect(() => {
    if (isFollowing.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [page]);
  const noteScroll = ({ scrollTop, clientHeight, scrollHeight }: HTMLElement): void => {
    isFollowing.current = showsEnd && scrollTop + clientHeight > scrollHeight - 8;
  };
  if (page.binary) return <p className="dim">A binary file of {plural(page.size, "byte")}.</p>;
  if (/\.md$/i.test(path) && page.to - page.from === page.size)
    return (
      <div className="document">
        <Markdown text={page.text} />
      </div>
    );
  return (
    <pre ref={box} tabIndex={0} data-qid="file-text" onScroll={(event) => noteScroll(event.currentTarget)}>
      {path.endsWith(".log") ? <LogText text={page.text} /> : <Code text={page.text} name={path} />}
      {page.size === 0 && "(empty)"}
    </pre>
  );
}

function Download({ run, path }: Props): ReactElement {
  return (
    <a className="link" data-qid="download" download={lastPart(path)} href={`api/${runPath(run, "download", { path })}`}>
      Download
    </a>
  );
}

function TextFile({ run, path, isLive }: Props): ReactElement {
  const [place, setPlace] = useState(path.endsWith(".log") ? end : start);
  const [words, setWords] = useState("");
  const { data: page, problem } = usePolled<Page>(runPath(run, "file", { path, ...place }), isLive ? 500 : 0);
  if (!page) return <Blocker alert={problem} />;
  const isLong = page.text.length > 2000 || page.to - page.from < page.size;
  return (
    <>
      <Text key={`${place.from} ${place.to}`} path={path} page={page} showsEnd={place.from < 0} />
      <div className="file-tools">
        {page.to - page.from < page.size && !page.binary && <Pager page={page} show={setPlace} />}
        {isLong && !page.binary && (
          <input
            type="search"
            data-qid="search-file"
            aria-label="Search the file"
            placeholder="Search"
            onChange={(event) => setWords(event.target.value)}
          />
        )}
        <Download run={run} path={path} />
      </div>
      {words && <Hits run={run} path={path} words={words} show={setPlace} />}
    </>
  );
}

/** FileView shows a file by its kind. An SVG is only ever a picture, in which no script runs. */
export function FileView(props: Props): ReactElement {
  const { run, path } = props;
  const [isBroken, setBroken] = useState(false);
  if (isBroken || !/\.(png|jpe?g|gif|webp|avif|ico|svg)$/i.test(path)) return <TextFile {...props} />;
  return (
    <>
      <img className="picture" alt={lastPart(path)} src={`api/${runPath(run, "download", { path })}`} onError={() => setBroken(true)} />
      <div className="file-tools">
        <Download {...props} />
      </div>
    </>
  );
}
