# A GitHub Actions workflow: copy it to .github/workflows/ in your app's repository.
# It reruns the representative tasks each quarter and opens a pull request with the review.
# It needs cost/tasks.jsonl, which `tollgraph retrace --propose` starts, and the repository setting
# "Allow GitHub Actions to create and approve pull requests".
name: Re-trace the agent graph
on:
  schedule:
    - cron: "0 6 1 1,4,7,10 *"
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
jobs:
  retrace:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt # your app's, with tollgraph among them
      - name: Rerun, diff and check
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          rm -f cost/review.md
          # The first run has no snapshot to compare with.
          if [ -f cost/snapshot.json ]; then against=--against=cost/snapshot.json; fi
          tollgraph retrace cost/tasks.jsonl --run app:answer --repeats 3 --max-cost-usd 20 \
            $against --save cost/snapshot.json --output cost/review.md
      - name: Propose the review, also when a budget failed
        if: ${{ !cancelled() && hashFiles('cost/review.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git switch -c "retrace-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          git add cost/review.md cost/snapshot.json
          git -c user.name=retrace -c user.email=retrace@example.com commit -m "Review the agent graph"
          git push --set-upstream origin HEAD
          gh pr create --title "Agent graph review" --body-file cost/review.md
