import type { Question } from "./verdicts.js";

/** Any error of sayso's. */
export class SaysoError extends Error {
  override name = "SaysoError";
}

/** Text in the wrong role, or blocks that the provider would reject. */
export class EnvelopeError extends SaysoError {
  override name = "EnvelopeError";
}

/** A call did not run. The message is written for the model. */
export class Refused extends SaysoError {
  override name = "Refused";
}

/** The call may not run. */
export class Denied extends Refused {
  override name = "Denied";
}

/** The call waits for a person. Once `question` is answered, make the same call again. */
export class ApprovalRequired extends Refused {
  override name = "ApprovalRequired";

  constructor(
    message: string,
    readonly question: Question,
  ) {
    super(message);
  }
}
