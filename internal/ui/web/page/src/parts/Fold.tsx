import { type ReactElement, type ReactNode, useState } from "react";

/** Fold makes, and so fetches, what is in it only once it is open. */
export function Fold({
  title,
  qid,
  open = false,
  children,
}: {
  title: ReactNode;
  qid: string;
  open?: boolean;
  children: ReactNode;
}): ReactElement {
  const [isOpen, setOpen] = useState(open);
  return (
    <details open={isOpen} onToggle={(event) => event.target === event.currentTarget && setOpen(event.currentTarget.open)}>
      <summary data-qid={qid} title="Show or hide">
        {title}
      </summary>
      {isOpen && children}
    </details>
  );
}
