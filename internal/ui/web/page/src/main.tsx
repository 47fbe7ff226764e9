import "@xyflow/react/style.css";
import "react-diff-view/style/index.css";
import "./style/base.css";
import "./style/board.css";
import "./style/run.css";
import "./style/change.css";
import "./style/text.css";
import { type ReactElement, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { useAddress } from "./address";
import { BoardPage } from "./board/BoardPage";
import { PanelPage } from "./board/PanelPage";
import { Blocker } from "./parts/Blocker";
import { RunPage } from "./run/RunPage";

function ThemeSwitch(): ReactElement {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? preferred);
  const other = theme === "dark" ? "light" : "dark";
  useEffect(() => document.documentElement.setAttribute("data-theme", theme), [theme]);
  const switchTheme = (): void => {
    localStorage.setItem("theme", other);
    setTheme(other);
  };
  return (
    <button data-qid="theme" title={`Switch to the ${other} theme`} onClick={switchTheme}>
      ◐ {other}
    </button>
  );
}

function Page(): ReactElement {
  const { parts, isBroken } = useAddress();
  const [page, name, node, item] = parts;
  if (!page && !isBroken) return <BoardPage />;
  if (page === "run" && name) return <RunPage key={name} name={name} node={node} item={item} />;
  if (page === "panel" && name) return <PanelPage key={name} name={name} />;
  return (
    <main>
      <Blocker
        alert={{ code: "bad_link", message: "This address is not one of the viewer's. A part of it may have been lost in copying." }}
      />
      <p>
        <a className="link" href="#/" data-qid="all-runs">
          Show all runs
        </a>
      </p>
    </main>
  );
}

function App(): ReactElement {
  const name = useAddress().parts[1];
  useEffect(() => {
    document.title = name ? `${name} · tau-run` : "tau-run";
  }, [name]);
  return (
    <>
      <nav className="top">
        <a href="#/" data-qid="home" title="All runs">
          <b>tau-run</b>
        </a>
        <span className="dim name">{name && `/ ${name}`}</span>
        <ThemeSwitch />
      </nav>
      <Page />
    </>
  );
}

createRoot(document.getElementById("root")!).render(<App />);
