# No slice folds a variable that another slice or the host writes, or drops a store that they read.
# shellcheck shell=bash
# needs: cuda>=12.9
. "$TESTDATA/dlto/lib.sh"
. "$TESTDATA/dlto/variables.sh"
check_variables
