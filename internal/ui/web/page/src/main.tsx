import "@xyflow/react/style.css";
import "./style.css";
import { type ReactElement, useEffect, useState, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import { AnswersPage } from "./AnswersPage";
import { OverviewPage } from "./OverviewPage";
import { RunPage } from "./RunPage";

function onRoute(changed: () => void): () => void {
  addEventListener("hashchange", changed);
  return () => removeEventListener("hashchange", changed);
}

function App(): ReactElement {
  const [, page, name = "", node, item] = useSyncExternalStore(onRoute, () => location.hash).split("/").map(decodeURIComponent);
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
  const other = theme === "dark" ? "light" : "dark";
  useEffect(() => document.documentElement.setAttribute("data-theme", theme), [theme]);
  const switchTheme = (): void => {
    localStorage.setItem("theme", other);
    setTheme(other);
  };
  return (
    <>
      <nav>
        <a href="#/" data-qid="home" title="All runs"><b>tau-run</b></a>
        <span className="dim name">{name && `/ ${name}`}</span>
        <button data-qid="theme" title={`Switch to the ${other} theme`} onClick={switchTheme}>◐ {other}</button>
      </nav>
      {page === "run" ? <RunPage key={name} name={name} node={node} item={item} /> : page === "answers" ? <AnswersPage nonce={name} /> : <OverviewPage />}
    </>
  );
}

createRoot(document.getElementById("root")!).render(<App />);
