import { useVirtualizer } from "@tanstack/react-virtual";
import { type ReactElement, useRef } from "react";

/** LongList draws only the items that are in sight. */
export function LongList<T>({ items, height, draw }: { items: T[]; height: number; draw: (item: T) => ReactElement }): ReactElement {
  const box = useRef<HTMLDivElement>(null);
  // oxlint-disable-next-line react/incompatible-library -- That is about the React compiler, which is not used.
  const list = useVirtualizer({ count: items.length, getScrollElement: () => box.current, estimateSize: () => height, overscan: 10 });
  return (
    <div ref={box} className="long-list">
      <div style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ index, key, start }) => (
          <div key={key} data-index={index} ref={list.measureElement} style={{ transform: `translateY(${start}px)` }}>
            {draw(items[index]!)}
          </div>
        ))}
      </div>
    </div>
  );
}
