/** A mistake that the user can mend. It is printed as it is, with no stack. */
export class UserError extends Error {}
