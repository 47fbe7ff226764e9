// What tau-run does inside the tab. The file is one function, called with the selectors, a verb and its argument.
(selectors, verb, argument) => {
  const shown = (selector, root = document) => [...root.querySelectorAll(selector)].filter((element) => element.checkVisibility());
  const layout = selectors.layouts.find((each) => shown(each.composer).length > 0);
  const composer = layout && shown(layout.composer)[0];
  const all = (part) => (layout ? [...document.querySelectorAll(layout[part])] : []);
  const follows = (later, earlier) => Boolean(earlier.compareDocumentPosition(later) & Node.DOCUMENT_POSITION_FOLLOWING);

  // innerText would add blank lines between the editor's paragraphs.
  const typed = (node) => {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (node.nodeName === "BR") return node.nextSibling ? "\n" : "";
    return [...node.childNodes].map((child, i) => (i > 0 && /^(P|DIV)$/.test(child.nodeName) ? "\n" : "") + typed(child)).join("");
  };

  // An answer is the newest only while no prompt follows it.
  const newest = () => {
    const answer = all("answer").at(-1);
    const prompt = all("prompt").at(-1);
    if (!answer || (prompt && !follows(answer, prompt))) return {};
    const copy = [...(answer.closest(layout.turn)?.querySelectorAll(layout.copy) ?? [])].findLast((button) => !button.closest(layout.answer_body));
    return { text: [...answer.querySelectorAll(layout.answer_body)].map((body) => body.textContent).join("\n"), copy };
  };

  const outsideConversation = (element) => !layout || !(element.closest(`${layout.prompt}, ${layout.answer_body}`) || element.querySelector(layout.turn));

  const verbs = {
    look(sentinel) {
      const answer = newest();
      return {
        url: location.href,
        title: document.title,
        layout: layout?.name ?? "",
        login: shown(selectors.login_button).some(outsideConversation),
        challenge: shown(selectors.challenge).length > 0,
        notices: shown(selectors.notices).filter(outsideConversation).map((notice) => notice.innerText).join(" "),
        draft: composer ? typed(composer) : "",
        busy: Boolean(layout) && shown(layout.stop).length > 0,
        prompt: all("prompt").map((prompt) => prompt.textContent).find((text) => text.includes(sentinel)) ?? "",
        answer: answer.text ?? "",
        finished: Boolean(answer.copy),
      };
    },

    clear() {
      composer.focus();
      getSelection().selectAllChildren(composer);
      document.execCommand("delete");
      return true;
    },

    // A typed line end could send the first line alone. The HTML form keeps blank lines and spaces.
    paste(text) {
      composer.focus();
      const paragraphs = text.split("\n").map((line) => Object.assign(document.createElement("p"), { textContent: line }));
      paragraphs[0].dataset.pmSlice = "1 1 []";
      const clipboardData = new DataTransfer();
      clipboardData.setData("text/plain", text);
      clipboardData.setData("text/html", paragraphs.map((p) => p.outerHTML).join(""));
      composer.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
      return true;
    },

    // Gives the middle of the send button, if a click there would reach it.
    aim() {
      const button = layout && shown(layout.send).find((each) => !each.disabled);
      button?.scrollIntoView({ block: "nearest" });
      const box = button?.getBoundingClientRect();
      const point = box && [box.x + box.width / 2, box.y + box.height / 2];
      return point && button.contains(document.elementFromPoint(...point)) ? point : [];
    },

    // The page's own Copy button gives the Markdown. The person's clipboard is left alone.
    async copy() {
      const { promise, resolve } = Promise.withResolvers();
      const own = Object.getOwnPropertyDescriptors(navigator.clipboard);
      navigator.clipboard.writeText = async (text) => resolve(text);
      navigator.clipboard.write = async ([item]) => resolve((await item.getType("text/plain")).text());
      const giveUp = setTimeout(resolve, 5000, "");
      try {
        newest().copy?.click();
        return await promise;
      } finally {
        clearTimeout(giveUp);
        delete navigator.clipboard.writeText;
        delete navigator.clipboard.write;
        Object.defineProperties(navigator.clipboard, own);
      }
    },
  };
  return verbs[verb](argument);
};
