import { toJsxRuntime } from "hast-util-to-jsx-runtime";
import { type ReactElement, memo } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import { Fragment, jsx, jsxs } from "react/jsx-runtime";
import remarkGfm from "remark-gfm";
import { highlighter, languageOf } from "./highlight";

export function Code({ text, name }: { text: string; name: string }): ReactElement {
  const language = languageOf(name);
  return <code>{language ? toJsxRuntime(highlighter.highlight(language, text), { Fragment, jsx, jsxs }) : text}</code>;
}

/** HTML stays text. Nothing is loaded, and a link shows where it leads, since an agent chose its label. */
const components: Components = {
  a: ({ href, children }) => (
    <span>
      {children}
      {href && href !== children && <span className="dim"> ({href})</span>}
    </span>
  ),
  img: ({ alt, src }) => <span className="dim">[picture: {alt || String(src)}]</span>,
  code: ({ className = "", children }) => <Code text={String(children ?? "")} name={className.replace("language-", "")} />,
};

export const Markdown = memo(function Markdown({ text }: { text: string }): ReactElement {
  return (
    <div className="markdown" data-qid="markdown">
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={components}>
        {text}
      </ReactMarkdown>
    </div>
  );
});
