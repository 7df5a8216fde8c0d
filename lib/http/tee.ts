import { Body } from './body.js';

/** A second consumer of a body. */
export interface Branch {
  /** Gives false to hear no more. The source waits for a promise. */
  write(chunk: Buffer): boolean | Promise<boolean>;
  /** Called once. */
  finish(isWhole: boolean): void;
}

/** The same body, whose chunks also go to `branch`, at the pace of the slower. `expectedBytes` is 0 if unknown. */
export function tee(source: Body, expectedBytes: number, branch: Branch): Body {
  let [isBranched, hasRoom, waits, bytes] = [true, true, 0, 0];
  const resume = (): void => {
    if (hasRoom && waits === 0) source.resume();
  };
  const finish = (isWhole: boolean): void => {
    if (isBranched) branch.finish(isWhole);
    isBranched = false;
  };
  const reader = new Body({
    resume() {
      hasRoom = true;
      resume();
    },
    abort: () => source.cancel(),
  });
  source.pipe({
    write(chunk) {
      const written = isBranched && branch.write(chunk);
      bytes += chunk.length;
      // A client that has its last byte may exit before the source has said that it has ended.
      if (!written || (bytes > 0 && bytes === expectedBytes)) finish(written !== false);
      else if (written !== true) {
        waits++;
        void written.then((goesOn) => {
          if (!goesOn) finish(false);
          waits--;
          resume();
        });
      }
      hasRoom = reader.push(chunk);
      return hasRoom && (waits === 0 || !isBranched);
    },
    end(failure) {
      finish(!failure);
      reader.end(failure);
    },
  });
  return reader;
}
